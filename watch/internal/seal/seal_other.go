//go:build !linux

package seal

import "github.com/trustgate/trustgate/internal/fault"

// Seal cannot be had on this system.
type Seal struct{ Breaches chan Breach }

func errNotLinux() error {
	return fault.New(fault.Usage, "the seal needs Linux and bubblewrap; use a Linux container or virtual machine")
}

// New fails.
func New(string) (*Seal, error) { return nil, errNotLinux() }

// Close does nothing.
func (s *Seal) Close() {}

// Init fails.
func Init(string, func([]byte) error) (int, error) { return 0, errNotLinux() }
