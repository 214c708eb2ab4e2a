package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Effect is the outcome of a comparison.
type Effect uint8

// The effects, worst first. The zero value refuses.
const (
	Looser Effect = iota
	Tighter
	Same
)

// Verdict is an effect with its reason.
type Verdict struct {
	Effect Effect
	// Reason says what is looser, when no witness does.
	Reason  string
	Witness *Witness
}

// Value is the merged state of one setting: a Rank, Bound, Grants, Guards, Opaque or Rules.
type Value interface {
	// compare judges the receiver against before, which has the same type.
	compare(before Value, budget *Budget) Verdict
	// regress is Regress for values of one type.
	regress(then, approved, now Value, budget *Budget) Verdict
	// unset is the value that holds when no file sets this one.
	unset() Value
}

// Compare judges after against before. A nil value is a setting that no file sets.
func Compare(before, after Value, budget *Budget) Verdict {
	values, ok := complete(before, after)
	switch {
	case values == nil:
		return Verdict{Effect: Same}
	case !ok:
		return Verdict{Reason: "cannot be compared with the value before"}
	}
	return values[1].compare(values[0], budget)
}

// Regress says whether an approval still holds after the user's own config went from then to now.
// Approved is what was approved, merged over then, and replayed is the same merged over now.
//
// The verdict is Looser if replayed loosens now in a way that nobody approved: where the user has since
// tightened, or further than approved did.
func Regress(then, approved, now, replayed Value, budget *Budget) Verdict {
	values, ok := complete(then, approved, now, replayed)
	switch {
	case values == nil:
		return Verdict{Effect: Same}
	case !ok:
		return Verdict{Reason: "cannot be compared with your own setting"}
	}
	return values[3].regress(values[0], values[1], values[2], budget)
}

// complete fills in the missing values, and reports whether all have one type.
func complete(values ...Value) ([]Value, bool) {
	i := slices.IndexFunc(values, func(v Value) bool { return v != nil })
	if i < 0 {
		return nil, true
	}
	model := values[i]
	for i, value := range values {
		if value == nil {
			values[i] = model.unset()
		} else if fmt.Sprintf("%T", value) != fmt.Sprintf("%T", model) {
			return values, false
		}
	}
	return values, true
}

// regressWhole is regress for a value that has no parts.
func regressWhole(then, approved, now, replayed Value, budget *Budget) Verdict {
	verdict := replayed.compare(now, budget)
	if verdict.Effect == Looser && then.compare(now, budget).Effect != Looser && replayed.compare(approved, budget).Effect != Looser {
		return Verdict{Effect: Same}
	}
	return verdict
}

// Rank is one of a few named values. Two values compare only if one of the chains holds both.
type Rank struct {
	Value, Default string
	// Each chain runs from tightest to loosest.
	Chains [][]string
}

func (r Rank) unset() Value { return Rank{r.Default, r.Default, r.Chains} }

func (r Rank) compare(value Value, _ *Budget) Verdict {
	before := value.(Rank)
	if r.Value == before.Value {
		return Verdict{Effect: Same}
	}
	for _, chain := range r.Chains {
		if at := slices.Index(chain, r.Value); at >= 0 && at < slices.Index(chain, before.Value) {
			return Verdict{Effect: Tighter}
		}
	}
	return Verdict{Reason: changes(before.Value, r.Value)}
}

func (r Rank) regress(then, approved, now Value, budget *Budget) Verdict {
	return regressWhole(then, approved, now, r, budget)
}

// Bound is a number, of which the lower is tighter unless HigherIsTighter.
type Bound struct {
	Value, Default  float64
	HigherIsTighter bool
}

func (b Bound) unset() Value { return Bound{b.Default, b.Default, b.HigherIsTighter} }

func (b Bound) compare(value Value, _ *Budget) Verdict {
	switch before := value.(Bound); {
	case b.Value == before.Value:
		return Verdict{Effect: Same}
	case b.Value < before.Value && !b.HigherIsTighter || b.Value > before.Value && b.HigherIsTighter:
		return Verdict{Effect: Tighter}
	default:
		unlimited := strings.NewReplacer("+Inf", "no limit")
		return Verdict{Reason: unlimited.Replace(changes(fmt.Sprint(before.Value), fmt.Sprint(b.Value)))}
	}
}

func (b Bound) regress(then, approved, now Value, budget *Budget) Verdict {
	return regressWhole(then, approved, now, b, budget)
}

// Opaque is a value with no order. Only keeping it, or going back to the user's own, is no looser.
type Opaque struct {
	// Value and Own are digests. Own is what the user's config alone gives, and "" stands for unset.
	Value, Own string
	// Inherits marks a value that takes over the user's entry, with its credentials or grants.
	// Its approval ends when the user's entry changes.
	Inherits bool
}

func (o Opaque) unset() Value { return Opaque{Inherits: o.Inherits} }

func (o Opaque) compare(before Value, _ *Budget) Verdict {
	switch o.Value {
	case before.(Opaque).Value:
		return Verdict{Effect: Same}
	case o.Own:
		return Verdict{Effect: Tighter}
	}
	return Verdict{}
}

func (o Opaque) regress(then, _, now Value, _ *Budget) Verdict {
	if own := now.(Opaque).Value; o.Inherits && own != "" && own != then.(Opaque).Value && own != o.Value {
		return Verdict{Reason: "overrides your own entry of this name"}
	}
	return Verdict{Effect: Same}
}

func changes(before, after string) string {
	name := func(value string) string {
		if value == "" {
			return "unset"
		}
		return value
	}
	return fmt.Sprintf("goes from %s to %s", name(before), name(after))
}
