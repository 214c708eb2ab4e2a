package trust

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// reference is what one agent's items are judged against. The zero value is the user's config alone.
type reference struct {
	records []receipt.Record
	// given are grants that count as approved although no record holds them.
	given []adapter.Item
	// user is the user's own config when the records were approved, if they were.
	user []adapter.Item
	// covered means that the state has a part for this agent, and approved that a receipt holds that state.
	covered, approved bool
}

// referenceFor returns one agent's part of j's state. Latest is the latest approval, if j's is an older one.
func (j *judgement) referenceFor(a *loaded, latest *judgement) (reference, error) {
	if j.state == nil {
		return reference{}, nil
	}
	part, covered := j.state.Agents[a.Name]
	ref := reference{records: j.state.Of(a.Name), user: part.User, covered: covered, approved: covered && j.summary != nil}
	if latest != nil && latest.state != nil {
		// The user's own local settings belong to no branch, so they count as they were last approved.
		var own []receipt.Record
		for _, i := range latest.state.Agents[a.Name].Records {
			if j.isUsersOwn(latest.state.Records[i].Path) {
				own = append(own, latest.state.Records[i])
			}
		}
		// A file that the latest approval lacks may have been that branch's own, and its guards still count.
		replaced := map[string]bool{}
		for _, record := range own {
			replaced[record.Path] = true
		}
		ref.records = append(slices.DeleteFunc(ref.records, func(r receipt.Record) bool { return replaced[r.Path] }), own...)
	}
	ref.records = append(ref.records, approvedAsParts(ref.records, a.items)...)
	if ref.approved && !j.summary.Carried {
		ref.records = append(ref.records, approvedForOthers(j.state, ref.records, a.items)...)
	}
	if ref.approved {
		ref.given = cmp.Or(latest, j).givenAnswers(a, ref.records)
	}
	var err error
	ref.records, err = j.respell(a, ref.records)
	return ref, err
}

// respell gives each record the spelling and the place of today's item, if that item does the same.
func (j *judgement) respell(a *loaded, records []receipt.Record) ([]receipt.Record, error) {
	digests := make(map[string]string, len(records))
	for _, record := range records {
		if record.Holds() {
			digests[record.ID] = record.Digest
		}
	}
	differs := func(item adapter.Item) bool { return !item.ByMerge && digests[item.ID] != item.Digest }
	if !slices.ContainsFunc(a.items, differs) {
		return records, nil
	}
	place := func(item adapter.Item) string {
		item.Path = j.sharedName(item.Path)
		return item.Place()
	}
	present, at := map[string]bool{}, map[string][]int{}
	for _, item := range a.items {
		present[item.ID] = true
	}
	for i, record := range records {
		if record.Standing == receipt.Approved {
			at[place(record.Item)] = append(at[place(record.Item)], i)
		}
	}
	// Hooks of one event share a place. Past this many, each is compared only with the record of its own ID.
	const maxAtOnePlace = 64
	var copies []receipt.Record
	moved := map[int]bool{}
	for _, item := range a.items {
		candidates := at[place(item)]
		if !differs(item) || len(candidates) == 0 {
			continue
		}
		setup, err := j.setupFor(a, item)
		if err != nil {
			return nil, err
		}
		for _, i := range candidates {
			record, inPlace := records[i], records[i].ID == item.ID
			// A worktree inside the main checkout loads that checkout's copy of a file beside its own.
			isCopy := item.Path != record.Path && j.sharedName(item.Path) == record.Path
			mayMove := digests[item.ID] == "" && len(candidates) <= maxAtOnePlace && (isCopy || !present[record.ID] && !moved[i])
			if !inPlace && !mayMove || !item.DoesTheSame(record.Item, setup) {
				continue
			}
			record.ID, record.Path, record.Above, record.Key, record.Value = item.ID, item.Path, item.Above, item.Key, item.Value
			record.Digest, record.CommandDigest, record.Covers = item.Digest, item.CommandDigest, item.Covers
			if !inPlace && (moved[i] || present[records[i].ID]) {
				copies = append(copies, record)
			} else {
				records[i], moved[i] = record, true
			}
			break
		}
	}
	// What lies above the root is the weakest layer.
	return append(copies, records...), nil
}

func (j *judgement) setupFor(a *loaded, item adapter.Item) (adapter.Setup, error) {
	setup := adapter.Setup{Shared: j.sharedName, OtherStart: j.summary != nil && j.summary.Start != j.Name(j.Start)}
	setup.ThirdParty = a.Manifest.File != ""
	if item.Role != adapter.RoleServer {
		return setup, nil
	}
	user, err := j.userItems(a)
	isOtherLayer := func(other adapter.Item) bool {
		return other.Table == adapter.ServersTable && other.ID != item.ID && other.Key[len(other.Key)-1] == item.Name
	}
	setup.Layered = slices.ContainsFunc(user, isOtherLayer) || slices.ContainsFunc(a.items, isOtherLayer)
	return setup, err
}

// sharedName is a file's name as the main checkout sees it.
func (w *workspace) sharedName(name string) string {
	return strings.TrimPrefix(name, filepath.ToSlash(w.Main)+"/")
}

// approvedAsParts returns a record for each part that has none, and whose files an approved plugin holds.
func approvedAsParts(own []receipt.Record, items []adapter.Item) (records []receipt.Record) {
	if !slices.ContainsFunc(items, func(item adapter.Item) bool { return item.PartOf != "" }) {
		return nil
	}
	byID := make(map[string]*receipt.Record, len(own))
	for i := range own {
		byID[own[i].ID] = &own[i]
	}
	for _, item := range items {
		if whole := byID[item.PartOf]; whole != nil && whole.Standing == receipt.Approved && byID[item.ID] == nil && item.HeldBy(whole.Item) {
			records = append(records, receipt.Record{Item: item, Standing: receipt.Approved})
		}
	}
	return records
}

// approvedForOthers returns the records of code and text that an agent lacks, and that the same approval holds for
// another agent. So a receipt still holds when we learn that one more agent loads a file.
func approvedForOthers(state *receipt.State, own []receipt.Record, items []adapter.Item) (records []receipt.Record) {
	recorded := make(map[string]bool, len(own))
	for _, record := range own {
		recorded[record.ID] = true
	}
	for _, item := range items {
		if recorded[item.ID] || !isContent(item) && item.Table != adapter.ServersTable {
			continue
		}
		if i := slices.IndexFunc(state.Records, func(r receipt.Record) bool {
			return r.ID == item.ID && r.Standing == receipt.Approved && r.Table == item.Table && unchanged(item, &r)
		}); i >= 0 {
			records = append(records, state.Records[i])
		}
	}
	return records
}

// keepWithdrawnRestrictions makes sure that withdrawing a set of rules takes away only what it allowed. To lose what
// it forbade still needs review.
func (j *judgement) keepWithdrawnRestrictions(i int, ref reference) error {
	isWithdrawn := func(r receipt.Record) bool { return r.Withdrawn && r.ByMerge }
	if !slices.ContainsFunc(ref.records, isWithdrawn) {
		return nil
	}
	ref.records = slices.Clone(ref.records)
	for at, record := range ref.records {
		if isWithdrawn(record) {
			ref.records[at].Standing = receipt.Approved
		}
	}
	findings, err := j.judge(j.agents[i], ref)
	for _, f := range findings {
		if f.pending() {
			if f.before != nil && f.before.Withdrawn {
				f.before.Standing = receipt.Declined
			}
			j.addPending(i, f)
		}
	}
	return err
}

// addPending adds a pending finding for one agent, unless that item is pending already.
func (j *judgement) addPending(i int, f *finding) {
	if at := slices.IndexFunc(j.findings[i], func(other *finding) bool { return other.item.ID == f.item.ID }); at < 0 {
		j.findings[i] = append(j.findings[i], f)
	} else if !j.findings[i][at].pending() {
		j.findings[i][at] = f
	}
}
