package listcli

import (
	"github.com/trustgate/trustgate/internal/settings"

	"time"

	"github.com/trustgate/trustgate/internal/fault"
)

// Direction says which way from now a period is counted.
type Direction int

// The directions.
const (
	Past   Direction = -1
	Future Direction = 1
)

// ParseMoment reads a flag's value: a period from now, a date, or a time with its zone.
func ParseMoment(flag, text string, direction Direction) (time.Time, error) {
	if period, ok := settings.ParsePeriod(text); ok {
		return time.Now().Add(period * time.Duration(direction)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when, nil
		}
	}
	return time.Time{}, fault.New(fault.Usage, "%s %q is neither a period such as 90d nor a date such as 2027-03-01", flag, text)
}
