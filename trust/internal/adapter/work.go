package adapter

import (
	"cmp"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// unfinished stands for all that was left out when the work ran out.
func (w *Workspace) unfinished() Item {
	cause := "is where the agent config passed the limit of work in one decision, so the rest was not read"
	path := cmp.Or(w.stoppedAt, ".")
	return Item{ID: ".#(limit)", Path: path, Line: 1, Kind: Unknown, Title: path, Summary: cause, Digest: digest([]byte(cause)), Unverifiable: true}
}

// Spend counts work on a file. Once it reports false, nothing more is added, and the workspace cannot be allowed.
func (s *Scan) Spend(file File, cost snapshot.Cost, n int) bool {
	if s.ViewOf(file).Spend(cost, n) {
		return true
	}
	if s.stoppedAt == "" {
		s.stoppedAt = safetext.Redact(s.Name(file.Path))
	}
	return false
}

// Stopped reports whether the work has run out, so that a long loop over a file's entries can end.
func (s *Scan) Stopped(file File) bool { return !s.Spend(file, 0, 0) }

func (s *Scan) spendOnItem(file File, item *Item) bool {
	if item.Table != "" && item.Value != nil {
		s.Spend(file, snapshot.CostMergedValue, item.Value.Count()-1)
	}
	if item.Kind == Instructions && item.Value == nil {
		return s.Spend(file, snapshot.CostItem/4, s.readers)
	}
	return s.Spend(file, snapshot.CostItem, s.readers)
}

// SpendOnProfiles counts further named agents, and further rules that they all share. Each of those agents is
// judged on each of those rules.
func (s *Scan) SpendOnProfiles(file File, profiles, sharedRules int) {
	before := s.profiles * s.sharedRules
	s.profiles, s.sharedRules = s.profiles+profiles, s.sharedRules+sharedRules
	s.Spend(file, snapshot.CostProfile, profiles)
	s.Spend(file, snapshot.CostProfileRule, s.profiles*s.sharedRules-before)
}

// parseCounted runs a parser on size bytes, if there is work left for it.
func (s *Scan) parseCounted(file File, format Format, size int, read func() (*parse.Document, error)) (*parse.Document, error) {
	if !s.Spend(file, snapshot.CostSyntaxByte, min(size, parse.MaxBytes)) {
		return nil, &parse.Error{Cause: snapshot.ErrTooMuchWork.Error(), Limit: true}
	}
	document, err := read()
	// A parser that fails leaves no tree to count. Aliases can take a small file to the limit.
	values := min(size/4, parse.MaxValues)
	if err == nil {
		values = document.Root.Count()
	} else if parse.AsError(err).Limit {
		values = parse.MaxValues
	}
	switch format {
	case YAML:
		values *= 3
	case TOML:
		values += parse.TOMLKeyWork(values / 2)
	}
	s.Spend(file, snapshot.CostValue, values)
	return document, err
}
