package liststore

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/verify/internal/match"
)

// Whether a list denies any package of a type decides whether a launch's dependencies must be known. So that
// nobody reads a whole list to learn that, its index sums those denies up under the key tree/TYPE.
const treePrefix = "tree/"

// treeType returns the type of the dependencies that an entry could deny, if any.
func (e Entry) treeType() string {
	if e.Deny {
		for _, kind := range [][2]string{
			{match.NPM + "/", match.NPM}, {DigestPrefix + "sha512-", match.NPM},
			{match.PyPI + "/", match.PyPI}, {DigestPrefix + "sha256:", match.PyPI},
			{match.Go + "/", match.Go}, {DigestPrefix + "h1:", match.Go},
		} {
			if strings.HasPrefix(e.Key, kind[0]) {
				return kind[1]
			}
		}
	}
	return ""
}

// treeMarks returns a deny for each type and each set of terms that the entries have. The first mark says only
// that the index has marks.
func treeMarks(entries []Entry) []Entry {
	marks, seen := []Entry{{Key: treePrefix}}, map[string]bool{}
	for _, e := range entries {
		if kind := e.treeType(); kind != "" {
			mark := Entry{Key: treePrefix + kind, Deny: true, Groups: e.Groups, Expires: e.Expires, Except: e.Except}
			if terms := mark.Key + strings.Join(mark.fieldGroups(), ""); !seen[terms] {
				seen[terms], marks = true, append(marks, mark)
			}
		}
	}
	return marks
}

// TreeDenies returns entries that are in force exactly when a deny of some package of this type is.
func (x *Index) TreeDenies(kind string) []Entry {
	if x.Denies == 0 || len(x.Find(treePrefix)) > 0 {
		return x.Find(treePrefix + kind)
	}
	return slices.DeleteFunc(x.All(), func(e Entry) bool { return e.treeType() != kind })
}
