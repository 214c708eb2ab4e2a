package seal

import "github.com/trustgate/trustgate/watch/internal/process"

// Start fails, as New did.
func (s *Seal) Start(Plan, string, []string, []string, *process.Terminal) (*process.Job, error) {
	return nil, errNotLinux()
}
