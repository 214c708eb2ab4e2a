package snapshot

import "errors"

// Cost is the share of one decision's work that one piece of it takes. The limits on single files leave the
// number of files free, so this is what bounds time and memory. It counts, and reads no clock, so that one
// workspace always gets one answer.
type Cost int64

const allWork Cost = 1 << 40

// Each divisor is how many of that piece would take all the work.
const (
	// costFile is a file that is read, or a folder that is listed.
	costFile = allWork / 30_000
	// costName is one name that is looked up, in a path or in a pattern's search.
	costName = allWork / 2_000_000
	// costNewName is added for a name that was not looked up before.
	costNewName = allWork / 150_000
	// CostTextByte is for prose and scripts that are searched, and CostSyntaxByte for config and shell code that is parsed.
	CostTextByte   = allWork / (64 << 20)
	CostSyntaxByte = allWork / (16 << 20)
	// CostValue is one key or value of a parsed file.
	CostValue = allWork / 400_000
	// CostReference is one step in following commands, scripts and imports.
	CostReference = allWork / 400_000
	// CostItem is one item for one agent.
	CostItem = allWork / 30_000
	// CostMergedValue is one key or value, such as a rule, that one agent's merge has to judge.
	CostMergedValue = allWork / 80_000
	// CostProfile is one named agent that an agent's config defines, and CostProfileRule one shared rule for it.
	CostProfile     = allWork / 4000
	CostProfileRule = allWork / 200_000
)

// ErrTooMuchWork is the cause for all that is left once the work is used up.
var ErrTooMuchWork = errors.New("is past the limit of work in one decision")

// Spend counts n pieces of work, and reports whether there was enough left. The user's own config is free.
func (v View) Spend(cost Cost, n int) bool {
	if v.Bound == "" {
		return true
	}
	if !v.Exhausted() {
		v.spent += cost * Cost(n)
	}
	return !v.Exhausted()
}

// Exhausted reports whether some work was refused, so that what was found is not all there is.
func (s *Snapshot) Exhausted() bool { return s.spent > allWork }
