package policy

import (
	"math"
	"testing"
)

func rank(value string) Rank {
	return Rank{Value: value, Default: "mid", Chains: [][]string{{"low", "mid", "high"}, {"apart"}}}
}

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		before, after Value
		want          Effect
	}{
		"rank down":             {rank("high"), rank("low"), Tighter},
		"rank up":               {rank("low"), rank("mid"), Looser},
		"rank at its default":   {nil, rank("mid"), Same},
		"rank removed":          {rank("low"), nil, Looser},
		"rank on another chain": {rank("high"), rank("apart"), Looser},
		"rank from unknown":     {rank("new"), rank("low"), Looser},
		"bound lowered":         {nil, Bound{Value: 3, Default: math.Inf(1)}, Tighter},
		"bound lifted":          {Bound{Value: 3, Default: math.Inf(1)}, nil, Looser},
		"bound is no number":    {Bound{Value: 3}, Bound{Value: math.NaN()}, Looser},
		"grant added":           {Grants{Members: []string{"a"}}, Grants{Members: []string{"b"}}, Looser},
		"grant dropped":         {Grants{Members: []string{"a"}}, nil, Tighter},
		"limit set":             {nil, Grants{Members: []string{"a"}, AllIfUnset: true}, Tighter},
		"limit removed":         {Grants{Members: []string{"a"}, AllIfUnset: true}, nil, Looser},
		"guard added":           {nil, Guards{[]string{"a"}}, Tighter},
		"guard swapped":         {Guards{[]string{"a"}}, Guards{[]string{"b"}}, Looser},
		"opaque changed":        {Opaque{Value: "a"}, Opaque{Value: "b"}, Looser},
		"opaque back to own":    {Opaque{Value: "a", Own: "b"}, Opaque{Value: "b", Own: "b"}, Tighter},
		"types differ":          {Guards{}, Grants{}, Looser},
	} {
		if got := Compare(c.before, c.after, &Budget{}); got.Effect != c.want {
			t.Errorf("%s: got %+v, want effect %d", name, got, c.want)
		}
	}
	if (Verdict{}).Effect != Looser {
		t.Error("the zero verdict must refuse")
	}
}

func TestRegress(t *testing.T) {
	grants := func(members ...string) Grants { return Grants{Members: members} }
	guards := func(members ...string) Guards { return Guards{members} }
	for name, c := range map[string]struct {
		then, approved, now, replayed Value
		want                          Effect
	}{
		"user tightens a loosened rank":  {rank("mid"), rank("high"), rank("low"), rank("high"), Looser},
		"user loosens it":                {rank("low"), rank("high"), rank("mid"), rank("high"), Same},
		"a free rank becomes looser":     {rank("high"), rank("mid"), rank("low"), rank("mid"), Looser},
		"user withdraws a shared grant":  {grants("a"), grants("a", "b"), grants(), grants("a", "b"), Looser},
		"user withdraws another grant":   {grants("c"), grants("c", "b"), grants(), grants("b"), Same},
		"a new guard is erased":          {guards("a"), guards(), guards("a", "b"), guards(), Looser},
		"an agreed guard stays erased":   {guards("a", "b"), guards(), guards("a"), guards(), Same},
		"user adds a server of the name": {nil, Opaque{Value: "p", Inherits: true}, Opaque{Value: "u"}, Opaque{Value: "p", Inherits: true}, Looser},
		"user picks another model":       {Opaque{Value: "u"}, Opaque{Value: "p"}, Opaque{Value: "v"}, Opaque{Value: "p"}, Same},
	} {
		if got := Regress(c.then, c.approved, c.now, c.replayed, &Budget{}); got.Effect != c.want {
			t.Errorf("%s: got %+v, want effect %d", name, got, c.want)
		}
	}
}
