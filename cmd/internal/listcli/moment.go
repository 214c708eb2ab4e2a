package listcli

import (
	"strconv"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
)

// ParsePeriod reads a Go duration, or a number of days such as 7d.
func ParsePeriod(text string) (time.Duration, bool) {
	if number, found := strings.CutSuffix(text, "d"); found {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	period, err := time.ParseDuration(text)
	return period, err == nil && period >= 0
}

// Direction says which way from now a period is counted.
type Direction int

// The directions.
const (
	Past   Direction = -1
	Future Direction = 1
)

// ParseMoment reads a flag's value: a period from now, a date, or a time with its zone.
func ParseMoment(flag, text string, direction Direction) (time.Time, error) {
	if period, ok := ParsePeriod(text); ok {
		return time.Now().Add(period * time.Duration(direction)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when, nil
		}
	}
	return time.Time{}, fault.New(fault.Usage, "%s %q is neither a period such as 90d nor a date such as 2027-03-01", flag, text)
}
