package adapter

import (
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// Shape tells whether an agent takes a value.
type Shape func(*parse.Value) bool

// IsBool takes true or false.
func IsBool(v *parse.Value) bool { return v.Is(parse.Bool) }

// IsString takes any string.
func IsString(v *parse.Value) bool { return v.Is(parse.String) }

// IsNumber takes any number.
func IsNumber(v *parse.Value) bool { return v.Is(parse.Number) }

// IsObject takes any object.
func IsObject(v *parse.Value) bool { return v.Is(parse.Object) }

// IsList takes any list.
func IsList(v *parse.Value) bool { return v.Is(parse.List) }

// IsStrings takes a list of strings.
func IsStrings(v *parse.Value) bool { return ListOf(IsString)(v) }

// ListOf takes a list whose elements all have a shape.
func ListOf(shape Shape) Shape {
	return func(v *parse.Value) bool {
		return v.Is(parse.List) && !slices.ContainsFunc(v.List, func(e *parse.Value) bool { return !shape(e) })
	}
}

// MapOf takes an object whose values all have a shape.
func MapOf(shape Shape) Shape {
	return func(v *parse.Value) bool {
		return v.Is(parse.Object) && !slices.ContainsFunc(v.Fields, func(f parse.Field) bool { return !shape(f.Value) })
	}
}

// OneOf takes one of the strings in a list separated by spaces.
func OneOf(words string) Shape {
	return func(v *parse.Value) bool { return v.Is(parse.String) && wordlist.In(v.Text, words) }
}

// Whole takes a whole number from low to high.
func Whole(low, high int64) Shape {
	return func(v *parse.Value) bool {
		n, err := strconv.ParseInt(v.Str(), 10, 64)
		return v.Is(parse.Number) && err == nil && n >= low && n <= high
	}
}

// Either takes a value of any of the shapes.
func Either(shapes ...Shape) Shape {
	return func(v *parse.Value) bool {
		return slices.ContainsFunc(shapes, func(shape Shape) bool { return shape(v) })
	}
}

// Cosmetic keys are inert. Where a bad value drops the file, the shape must be exactly what the agent takes:
// otherwise a harmless-looking value could switch off an approved restriction.
func Cosmetic(paths string, shape Shape) Key { return Key{Paths: paths, Kind: Inert, Shape: shape} }

// Custom keys add their own items.
func Custom(paths string, shape Shape, add func(*Scan, Entry)) Key {
	return Key{Paths: paths, Shape: shape, Add: add}
}

// Unordered keys have no tighter direction. The strongest layer wins, and only the user's own value is free.
func Unordered(paths string, kind Kind, shape Shape) Key {
	return Key{Paths: paths, Kind: kind, Shape: shape, Merge: func(user, project []*parse.Value) policy.Value {
		return policy.Opaque{Value: ValueDigest(last(user, project)), Own: ValueDigest(last(user, nil))}
	}}
}

// Additive keys need review whenever they are new or changed, and may be removed freely.
func Additive(paths string, kind Kind, shape Shape) Key {
	return Key{Paths: paths, Kind: kind, Shape: shape}
}

// Ranked keys take one of a few words, and the strongest layer wins. A chain is written tightest first,
// as "a < b = c < d", and values on no common chain are not comparable. The word unset may stand in a chain
// and as the default, for a default that is none of the values.
func Ranked(paths string, kind Kind, byDefault string, chains ...string) Key {
	var order [][]string
	canonical := map[string]string{}
	for _, chain := range chains {
		var ranks []string
		for rank := range strings.SplitSeq(chain, "<") {
			words := strings.Fields(strings.ReplaceAll(rank, "=", " "))
			for _, word := range words {
				canonical[word] = words[0]
			}
			ranks = append(ranks, words[0])
		}
		order = append(order, ranks)
	}
	return Key{Paths: paths, Kind: kind,
		Shape: func(v *parse.Value) bool { return v.Is(parse.String) && canonical[v.Text] != "" && v.Text != "unset" },
		Merge: func(user, project []*parse.Value) policy.Value {
			word := last(user, project).Str()
			if known := canonical[word]; known != "" {
				word = known
			}
			return policy.Rank{Value: word, Default: byDefault, Chains: order}
		}}
}

// Switch keys are true or false, and the strongest layer wins.
func Switch(paths string, kind Kind, byDefault, tighter bool) Key {
	chains := [][]string{{strconv.FormatBool(tighter), strconv.FormatBool(!tighter)}}
	return Key{Paths: paths, Kind: kind, Shape: IsBool, Merge: func(user, project []*parse.Value) policy.Value {
		return policy.Rank{Value: last(user, project).Str(), Default: strconv.FormatBool(byDefault), Chains: chains}
	}}
}

// Bounded keys are numbers of which the lower is tighter, and the strongest layer wins.
func Bounded(paths string, kind Kind, shape Shape, byDefault float64, higherIsTighter bool) Key {
	return Key{Paths: paths, Kind: kind, Shape: shape, Merge: func(user, project []*parse.Value) policy.Value {
		// Text that is no number gives 0 or an infinity, and was refused by the shape before it got here.
		number, _ := strconv.ParseFloat(last(user, project).Str(), 64)
		return policy.Bound{Value: number, Default: byDefault, HigherIsTighter: higherIsTighter}
	}}
}

// Combine says how the layers' lists make one.
type Combine bool

// The ways to combine.
const (
	Union   Combine = true
	Replace Combine = false
)

// Members returns the strings of the combined lists.
func (c Combine) Members(user, project []*parse.Value) []string {
	if c == Replace {
		return last(user, project).Strings()
	}
	var members []string
	for _, list := range slices.Concat(user, project) {
		members = append(members, list.Strings()...)
	}
	return members
}

// Granting keys are lists in which each entry allows something.
func Granting(paths string, kind Kind, combine Combine) Key {
	return Key{Paths: paths, Kind: kind, Shape: IsStrings, Merge: func(user, project []*parse.Value) policy.Value {
		return policy.Grants{Members: combine.Members(user, project)}
	}}
}

// Limiting keys are lists that allow only their entries, and everything when they are unset.
func Limiting(paths string, kind Kind, combine Combine) Key {
	return Key{Paths: paths, Kind: kind, Shape: IsStrings, Merge: func(user, project []*parse.Value) policy.Value {
		return policy.Grants{Members: combine.Members(user, project), AllIfUnset: true}
	}}
}

// Guarding keys are lists in which each entry forbids something.
func Guarding(paths string, kind Kind, combine Combine) Key {
	return Key{Paths: paths, Kind: kind, Shape: IsStrings, Merge: func(user, project []*parse.Value) policy.Value {
		return policy.Guards{Members: combine.Members(user, project)}
	}}
}

// Shaped replaces the key's shape.
func (k Key) Shaped(shape Shape) Key {
	k.Shape = shape
	return k
}

// Saying adds a note that tells a reviewer what the key does.
func (k Key) Saying(note string) Key {
	k.Says = note
	return k
}

// As makes all the key's paths spellings of one setting.
func (k Key) As(setting string) Key {
	k.Setting = setting
	return k
}

func last(user, project []*parse.Value) *parse.Value {
	if all := slices.Concat(user, project); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// ValueDigest identifies a value for policy.Opaque. It is "" for nil.
func ValueDigest(v *parse.Value) string {
	if v == nil {
		return ""
	}
	return digest(v.AppendJSON(nil, true))
}

// Last returns the value of the last item, which is the strongest layer's, or nil.
func Last(items ...[]Item) *parse.Value {
	if all := slices.Concat(items...); len(all) > 0 {
		return all[len(all)-1].Value
	}
	return nil
}
