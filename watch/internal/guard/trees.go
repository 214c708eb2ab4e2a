package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/allowlist"
	"github.com/trustgate/trustgate/verify/supply"
)

// treeLife is how long a resolved tree stands for what the registry would give. An agent's start and its servers'
// starts then share one resolution. Offline, an older tree serves too, as a launcher's own cache would.
const treeLife = 10 * time.Minute

// keptTree is the JSON of a file in the data folder's trees. It is only a cache: what it holds is judged at
// every use, and is what then runs.
type keptTree struct {
	Format   int          `json:"format"`
	Resolved time.Time    `json:"resolved"`
	Pin      lockfile.Pin `json:"pin"`
}

const treeFormat = 1

// treePath depends on the variables that can name another registry.
func (g Guard) treePath(launch lockfile.Launch) string {
	return filepath.Join(g.Dirs.Data(), "trees", fmt.Sprintf("%x.json", sha256.Sum256(fmt.Appendf(nil, "%q %q", launch.Key(), settingsIn(g.Env, launch)))))
}

func (g Guard) keptTree(launch lockfile.Launch) (tree keptTree, found bool) {
	data, err := statefile.Read(g.treePath(launch), lockfile.MaxFileSize)
	return tree, err == nil && json.Unmarshal(data, &tree) == nil && tree.Format == treeFormat &&
		tree.Pin.Validate() == nil && tree.Pin.Serves(launch)
}

// resolveTrees fills in the pins that the lists or the advisories need. It returns why a launch got none, by its key.
func (g Guard) resolveTrees(ctx context.Context, lists allowlist.Lists, index *advisory.Index, items []Item) map[string]string {
	request := verify.ResolveRequest{Root: g.Root, Waiting: true}
	var waiting []*allowlist.Launch
	for i := range items {
		item := &items[i]
		item.Launches = slices.Clone(item.Launches)
		for i, launch := range item.Launches {
			if launch.Pin != nil {
				g.setPin(&item.Launches[i], *launch.Pin)
			}
		}
		listsNeedTrees := needsTrees(lists.Judge(item.Subject, time.Now()))
		for i := range item.Launches {
			launch := &item.Launches[i]
			if launch.Pin != nil || launch.Key() == "" || launch.OwnCopy || launch.Indirect {
				continue
			}
			if !listsNeedTrees && !g.mayHideMalware(index, *item, *launch) {
				continue
			}
			tree, found := g.keptTree(launch.Launch)
			if found {
				g.setPin(launch, tree.Pin)
			}
			// A release that mends a denied tree may be out by now.
			malware, _ := g.malwareIn(index, *item)
			denied := malware != nil || lists.Judge(item.Subject, time.Now()).Has(allowlist.Denied)
			if !found || time.Since(tree.Resolved).Abs() > treeLife || denied {
				request.Add(launch.Launch)
				waiting = append(waiting, launch)
			}
		}
	}
	answers, err := supply.Command{Env: g.Env, Progress: g.Progress}.Resolve(ctx, request)
	failures := map[string]string{}
	for _, launch := range waiting {
		var answer verify.Resolution
		if err != nil {
			answer.Error = err.Error()
		} else {
			answer = answers[slices.IndexFunc(request.Launches, func(l lockfile.Launch) bool { return l.Key() == launch.Key() })]
		}
		switch {
		case answer.Pin != nil:
			g.setPin(launch, *answer.Pin)
			if data, err := json.Marshal(keptTree{treeFormat, time.Now().UTC(), *answer.Pin}); err == nil {
				_ = statefile.WriteUnsynced(g.treePath(launch.Launch), data) // it only saves the next resolution
			}
		case launch.Pin == nil:
			failures[launch.Key()] = answer.Error
		}
	}
	return failures
}

// needsTrees reports whether knowing versions and dependencies could change the verdict.
func needsTrees(verdict allowlist.Verdict) bool {
	return !slices.ContainsFunc(verdict, func(f allowlist.Finding) bool { return f.Outcome == allowlist.Denied && !f.Unresolved }) &&
		slices.ContainsFunc(verdict, func(f allowlist.Finding) bool { return f.Unchecked != "" || f.Unresolved })
}

func (g Guard) setPin(launch *allowlist.Launch, pin lockfile.Pin) {
	launch.Pin = &pin
	launch.Publisher = func() lockfile.Publisher {
		return allowlist.VerifiedPublisher(pin, allowlist.Options{Internal: g.Dirs})
	}
}

// settingsIn returns the entries of env that the launch's package manager reads.
func settingsIn(env []string, launch lockfile.Launch) []string {
	prefixes := launch.Tool().Variables
	return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(entry), prefix) })
	})))
}
