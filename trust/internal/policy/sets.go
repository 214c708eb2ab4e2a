package policy

import (
	"fmt"
	"strings"
)

// Grants is a set in which more is looser. Members are compared as written.
type Grants struct {
	Members []string
	// All is true when there is no limit, whatever Members holds. AllIfUnset says that this is the default.
	All, AllIfUnset bool
}

func (g Grants) unset() Value { return Grants{All: g.AllIfUnset, AllIfUnset: g.AllIfUnset} }

func (g Grants) compare(value Value, _ *Budget) Verdict {
	switch before := value.(Grants); {
	case g.All && before.All:
		return Verdict{Effect: Same}
	case before.All:
		return Verdict{Effect: Tighter}
	case g.All:
		return Verdict{Reason: "lifts the limit"}
	default:
		return compareSets("adds", without(g.Members, before.Members), without(before.Members, g.Members))
	}
}

func (g Grants) regress(thenValue, approvedValue, nowValue Value, budget *Budget) Verdict {
	then, approved, now := thenValue.(Grants), approvedValue.(Grants), nowValue.(Grants)
	if g.All || then.All || approved.All || now.All {
		return regressWhole(then, approved, now, g, budget)
	}
	return compareSets("adds", without(without(g.Members, now.Members), without(approved.Members, then.Members)), nil)
}

// Guards is a set in which less is looser. Members are compared as written.
type Guards struct{ Members []string }

func (Guards) unset() Value { return Guards{} }

func (g Guards) compare(value Value, _ *Budget) Verdict {
	before := value.(Guards)
	return compareSets("drops", without(before.Members, g.Members), without(g.Members, before.Members))
}

func (g Guards) regress(then, approved, now Value, _ *Budget) Verdict {
	agreed := without(then.(Guards).Members, approved.(Guards).Members)
	return compareSets("drops", without(without(now.(Guards).Members, g.Members), agreed), nil)
}

func compareSets(verb string, loosened, tightened []string) Verdict {
	const shown = 6
	switch {
	case len(loosened) > shown:
		return Verdict{Reason: fmt.Sprintf("%s %s and %d more", verb, strings.Join(loosened[:shown], ", "), len(loosened)-shown)}
	case len(loosened) > 0:
		return Verdict{Reason: verb + " " + strings.Join(loosened, ", ")}
	case len(tightened) > 0:
		return Verdict{Effect: Tighter}
	}
	return Verdict{Effect: Same}
}

func without(members, others []string) []string {
	seen := make(map[string]bool, len(others))
	for _, other := range others {
		seen[other] = true
	}
	var rest []string
	for _, member := range members {
		if !seen[member] {
			seen[member], rest = true, append(rest, member)
		}
	}
	return rest
}
