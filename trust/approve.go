package trust

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/trust/internal/repeat"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// Approval is a user's answer to a report.
type Approval struct {
	// Options are those that the report was made with. Expect and Since play no part.
	Options
	// Digest is the report's. If the workspace has changed since, nothing is approved.
	Digest string
	// Items are the IDs of the items to approve; the other pending ones are declined. Nil approves all.
	Items []string
	// CommandOnly are the IDs of items whose command line is approved whatever the files that it reaches become.
	// For a skill's scripts, the files in the skill's folder stand for the command line.
	CommandOnly []string
	// Replace drops the earlier states. The choices that were made with them stay.
	Replace bool
	// ForgetChoices ends the earlier choices of AcceptProse and CommandOnly, and the states that hold them.
	ForgetChoices bool
	// AcceptProse lets later edits of instruction text through with a notice, until ForgetChoices or Revoke.
	AcceptProse bool
	// AllowUnpinned approves package launches that have no pin. Without it they are an error.
	AllowUnpinned bool
	// Confine confines every approved item that can be. Grants confines only the items with these IDs, and adds to
	// their grants. With neither, what was confined stays so.
	Confine bool
	Grants  map[string]Grants
	// Reviewed is the report that the user saw, whose pins are taken. If it is nil, they are those of the
	// last Report.WithPins for this digest.
	Reviewed *Report
}

// Approve stores the workspace's present state as approved, and returns the decision that now holds.
// It uses no network. Call it only for a user who has seen the report.
func Approve(ctx context.Context, dir string, approval Approval) (*Report, error) {
	if approval.Digest == "" {
		return nil, fault.New(fault.Usage, "an approval needs the digest that was reviewed; `trust review` prints it")
	}
	approval.Expect, approval.Since = "", nil
	approval.Replace = approval.Replace || approval.ForgetChoices
	w, err := load(ctx, dir, approval.Options)
	if err != nil {
		return nil, err
	}
	if w.preparePins(approval); w.digest != approval.Digest {
		if strings.Contains(w.digest, approval.Digest) {
			return nil, fault.New(fault.Changed, "%s is only a part of the digest, so nothing was approved; give all of it, with sha256:", approval.Digest)
		}
		return nil, fault.New(fault.Changed, "the workspace does not have the digest %s, so nothing was approved; run `%s`",
			approval.Digest, safetext.Command((&judgement{workspace: w}).nextCommand()...))
	}
	unlock, err := w.store.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	j, err := w.decide()
	// Replacing all needs no old state, so it also replaces a damaged receipt.
	replacesAll := approval.Replace && approval.Items == nil
	if replacesAll && receipt.IsDamaged(err) {
		j, err = w.salvage()
	}
	if err == nil && approval.Replace && !approval.ForgetChoices {
		approval = j.keepChoices(approval)
	}
	if err == nil {
		w.planned, err = j.planConfinement(approval)
	}
	if err == nil && replacesAll {
		j, err = w.against(&judgement{})
	} else if err == nil && w.planned.Default && len(w.lists) > 0 {
		j, err = w.decide() // a list may require what the approval is about to give
	}
	if err == nil {
		err = j.approve(approval)
	}
	if w.pins.moves = false; err == nil {
		j, err = w.decide()
	}
	if err != nil {
		return nil, err
	}
	return j.report(), nil
}

// salvage judges the workspace against as much of a damaged receipt as can be read, for the choices that it holds:
// the latest approval, or else the list of states alone.
func (w *workspace) salvage() (*judgement, error) {
	approvals, err := w.approvals()
	if receipt.IsDamaged(err) {
		return w.withoutReceipt()
	}
	if err != nil {
		return nil, err
	}
	latest := approvals[0]
	j, err := w.against(latest)
	if receipt.IsDamaged(err) {
		return w.against(&judgement{receipt: latest.receipt, choices: latest.choices})
	}
	return j, err
}

// withoutReceipt judges the workspace by the user's standing choices alone.
func (w *workspace) withoutReceipt() (*judgement, error) {
	chosen, err := settings.Load(w.Env.Dirs)
	if err != nil {
		return nil, err
	}
	return w.against(&judgement{choices: chosen.For(w.Env.Dirs, w.Root)})
}

// keepChoices repeats the earlier choices in an approval that replaces the states that hold them.
func (j *judgement) keepChoices(approval Approval) Approval {
	approval.AcceptProse = approval.AcceptProse || j.receipt != nil && j.receipt.AcceptProse
	for f := range j.all {
		if f.change == "" && f.before != nil && f.before.CommandOnly && !f.pending() {
			approval.CommandOnly = append(slices.Clip(approval.CommandOnly), f.item.ID)
		}
	}
	return approval
}

func (j *judgement) approve(approval Approval) error {
	approval, j.digest = j.choosePins(approval), j.pins.configDigest
	if err := j.validate(approval); err != nil {
		return err
	}
	identity, err := j.Identity()
	if err != nil {
		return fault.New(fault.Workspace, "%w", err)
	}
	stored := &receipt.Receipt{Root: j.Main, Identity: identity}
	if j.receipt != nil && !approval.Replace {
		stored = j.receipt
	}
	stored.AcceptProse = stored.AcceptProse || approval.AcceptProse
	if j.planned.Default {
		stored.Confinement = *j.planned
	}

	var builder receipt.Builder
	carriedTexts, err := j.carryOtherAgents(&builder, stored)
	if err != nil {
		return err
	}
	var approved []string
	for i, a := range j.agents {
		var records []receipt.Record
		for _, f := range j.findings[i] {
			records = append(records, f.records(approval, len(j.unpinned(f)) > 0)...)
			if f.pending() && approval.chooses(f) {
				approved = append(approved, f.item.ID)
			}
		}
		builder.Set(a.Name, records, a.user)
	}
	pins, err := j.savePins(approval)
	if err != nil {
		return err
	}
	builder.SetPins(pins)
	summary := j.summarise(builder.State())
	summary.Carried = len(summary.Agents) > len(j.agents)
	slices.Sort(approved)
	entry := auditlog.Entry{Event: "approve", Root: j.Root, Digest: j.digest, Items: slices.Compact(approved), Detail: describe(approval, summary)}
	logged := func(save func() error) error { return auditlog.CommitLocked(j.Env.Dirs, entry, save) }
	var items []adapter.Item
	for _, record := range builder.State().Records {
		items = append(items, record.Item)
	}
	if err := j.store.Add(stored, summary, builder.State(), textsToKeep(items, j.keptTexts(), carriedTexts), logged); err != nil {
		return err
	}
	if approval.Replace {
		repeat.Forget(j.store.Dir) // a recorded report quotes the state that it was on
	}
	return errors.Join(j.approveFolders(approval, pins), j.approveTools(approval), j.store.SaveShown(j.Root, j.digest, nil))
}

func (a Approval) chooses(f *finding) bool {
	return a.Items == nil || slices.Contains(a.Items, f.item.ID) || slices.Contains(a.CommandOnly, f.item.ID) ||
		f.item.PartOf != "" && slices.Contains(a.Items, f.item.PartOf)
}

// validate refuses an approval that names what is not there, or covers what cannot be approved.
func (j *judgement) validate(approval Approval) error {
	known, commands := map[string]bool{}, map[string]bool{}
	var unpinned []string
	for f := range j.all {
		known[f.item.ID] = true
		commands[f.item.ID] = commands[f.item.ID] || f.item.CommandDigest != ""
		switch {
		case !f.pending() || !approval.chooses(f):
		case f.status == StatusDenied:
			return fault.New(fault.Denied, "%s is %s; no approval overrides that, so remove it, or approve the rest with --item", f.item.ID, f.item.Notes[0])
		case f.listed.Has(allowlist.Unmet):
			return f.unmetRequirement()
		case f.item.Unverifiable && !slices.Contains(approval.CommandOnly, f.item.ID):
			return fault.New(fault.Workspace, "%s cannot be approved: %s; repair or remove it, or approve the rest with --item", f.item.ID, f.problem())
		case !approval.AllowUnpinned:
			unpinned = append(unpinned, j.unpinned(f)...)
		}
	}
	for _, id := range slices.Concat(approval.Items, approval.CommandOnly) {
		if !known[id] {
			return fault.New(fault.Usage, "there is no item %q; `trust check --json` lists the IDs", id)
		}
	}
	for _, id := range approval.CommandOnly {
		if !commands[id] {
			return fault.New(fault.Usage, "%s has no command line, so --command-only does not apply; leave it out", id)
		}
	}
	if len(unpinned) > 0 {
		return fault.New(fault.Unpinned, "unpinned, so what runs can change at any time: %s; pin it with `trust review`, or pass --allow-unpinned", brief(unpinned))
	}
	return nil
}

func (f *finding) problem() string {
	if f.item.Kind != adapter.Unknown && len(f.item.Notes) > 0 {
		return f.item.Notes[0]
	}
	return f.item.Summary
}

// records returns what the new state holds for a finding.
func (f *finding) records(approval Approval, unpinned bool) []receipt.Record {
	record := receipt.Record{Item: f.item, Standing: receipt.Approved, Unpinned: unpinned}
	switch {
	case f.derived:
		return nil
	case f.preapproved && f.before != nil:
		return []receipt.Record{*f.before}
	case f.preapproved:
		return nil // nobody reviewed it, so it must not outlast the list's word
	case f.pending() && !approval.chooses(f):
		// What was approved before stays in the reference, so that its loss is not accepted by the way.
		record.Standing, record.Digest = receipt.Declined, f.declinedDigest()
		if f.before != nil && f.change != "" {
			return []receipt.Record{*f.before, record}
		}
		return []receipt.Record{record}
	case f.change == StatusRemoved:
		return nil
	case f.status == StatusFree && f.effect == Tighter:
		record.Standing = receipt.Tighter
	case f.status == StatusFree:
		record.Standing = receipt.Same
	}
	record.CommandOnly = slices.Contains(approval.CommandOnly, f.item.ID) && f.item.CommandDigest != "" ||
		f.change == "" && f.before.CommandOnly && !approval.Replace
	return []receipt.Record{record}
}

// carryOtherAgents keeps what was approved for the agents that this approval leaves out, and returns its texts.
func (j *judgement) carryOtherAgents(builder *receipt.Builder, stored *receipt.Receipt) (coverTexts, error) {
	i := slices.IndexFunc(stored.States, func(s receipt.Summary) bool { return s.Checkout == j.Root && s.Start == j.Name(j.Start) })
	if i < 0 || !slices.ContainsFunc(stored.States[i].Agents, func(name string) bool { return !j.replaces(name) }) {
		return nil, nil
	}
	state, err := j.store.State(stored.Root, stored.States[i])
	if err != nil {
		return nil, err
	}
	builder.SetPins(state.Pins)
	for _, name := range stored.States[i].Agents {
		if !j.replaces(name) {
			builder.Set(name, state.Of(name), state.Agents[name].User)
		}
	}
	return j.store.Texts(stored.Root, stored.States[i]), nil
}

func (j *judgement) summarise(state *receipt.State) receipt.Summary {
	ids := func(keep func(receipt.Record) bool) []string {
		set := map[string]bool{}
		for _, record := range state.Records {
			if keep(record) {
				set[record.ID] = true
			}
		}
		return slices.Sorted(maps.Keys(set))
	}
	return receipt.Summary{
		Digest: j.digest, Checkout: j.Root, Start: j.Name(j.Start), Agents: slices.Sorted(maps.Keys(state.Agents)), Approved: time.Now().UTC(),
		CommandOnly: ids(func(r receipt.Record) bool { return r.Holds() && r.CommandOnly }),
		Unpinned:    ids(func(r receipt.Record) bool { return r.Holds() && r.Unpinned }),
		Declined:    ids(func(r receipt.Record) bool { return !r.Holds() }),
	}
}

// describe lists an approval's choices for the log.
func describe(approval Approval, summary receipt.Summary) string {
	var choices []string
	if approval.Replace {
		choices = append(choices, "replaces earlier states")
	}
	if approval.Confine {
		choices = append(choices, "confines all that can be")
	}
	for _, id := range slices.Sorted(maps.Keys(approval.Grants)) {
		choices = append(choices, strings.Join(append([]string{"confines " + id}, approval.Grants[id].words()...), ", "))
	}
	if approval.AcceptProse {
		choices = append(choices, "accepts later prose")
	}
	for _, choice := range []struct {
		name string
		ids  []string
	}{{"command only", summary.CommandOnly}, {"unpinned", summary.Unpinned}, {"declined", summary.Declined}} {
		if len(choice.ids) > 0 {
			choices = append(choices, fmt.Sprintf("%s: %s", choice.name, brief(slices.Clone(choice.ids))))
		}
	}
	return strings.Join(choices, "; ")
}

// approveFolders approves the chosen items from above the root for the folders that they live in.
func (j *judgement) approveFolders(approval Approval, pins map[string]string) error {
	folders, approved := map[string]*receipt.Folder{}, map[string][]string{}
	for i, a := range j.agents {
		for _, f := range j.findings[i] {
			dir := f.item.Above
			if dir == "" || f.status != StatusApproved && (!f.pending() || !approval.chooses(f)) || f.change == StatusRemoved || f.item.Unverifiable {
				continue
			}
			if folders[dir] == nil {
				folder, err := j.store.Folder(dir)
				if err != nil {
					return err
				}
				folder.Approved, folders[dir] = time.Now().UTC(), folder
			}
			if value := folderApproval(a, f.item); !slices.Contains(approved[f.item.ID], value) {
				approved[f.item.ID] = append(approved[f.item.ID], value)
			}
			folders[dir].Items[f.item.ID] = approved[f.item.ID]
			for _, launch := range f.item.Launches {
				if id := pins[launch.Key()]; id != "" {
					folders[dir].Pins[launch.Key()] = id
				}
			}
		}
	}
	for _, folder := range folders {
		if err := j.store.SaveFolder(folder); err != nil {
			return err
		}
	}
	return nil
}
