package settings

import (
	"strconv"
	"strings"
	"time"
)

// Period is a length of time, such as "3d" or "12h". The zero value means that none was given.
type Period struct {
	length time.Duration
	given  bool
}

// Or returns the period, or fallback if none was given.
func (p Period) Or(fallback time.Duration) time.Duration {
	if p.given {
		return p.length
	}
	return fallback
}

// UnmarshalText refuses what [ParsePeriod] does.
func (p *Period) UnmarshalText(text []byte) error {
	if p.length, p.given = ParsePeriod(string(text)); !p.given {
		return badValue(text, `is not a period such as "3d", "12h" or "0"`)
	}
	return nil
}

// ParsePeriod reads a Go duration, or a number of days such as 7d.
func ParsePeriod(text string) (time.Duration, bool) {
	if number, found := strings.CutSuffix(text, "d"); found {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	period, err := time.ParseDuration(text)
	return period, err == nil && period >= 0
}
