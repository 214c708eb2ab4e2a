package trust

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/receipt"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// startLoadingLists reads the lists beside the caller's other work, since checking a long one takes a while.
func startLoadingLists(dirs userdir.Dirs) (wait func() (allowlist.Lists, error)) {
	wait = sync.OnceValues(func() (allowlist.Lists, error) { return allowlist.Load(allowlist.Options{Internal: dirs}) })
	go func() {
		// A panic is the waiter's to report, and OnceValues repeats it there.
		defer func() { _ = recover() }()
		_, _ = wait()
	}()
	return wait
}

func followsSystemLists(dirs userdir.Dirs) bool {
	_, err := inputs.TypeOf(dirs.SystemLists())
	return !errors.Is(err, fs.ErrNotExist)
}

// applyLists has the last word on a judgement: it denies what a list forbids, whatever approved it, and
// settles what a list pre-approves.
func (j *judgement) applyLists() error {
	if len(j.lists) == 0 {
		return nil
	}
	j.notices = append(j.notices, j.lists.Notices(j.at)...)
	digests := map[string][]string{}
	for f := range j.all {
		if !slices.Contains(digests[f.item.ID], f.item.Digest) {
			digests[f.item.ID] = append(digests[f.item.ID], f.item.Digest)
		}
	}
	// Most items are prose that every agent reads and no list mentions. Asking once is enough for those.
	unmentioned := map[[2]string]bool{}
	for i, a := range j.agents {
		for _, f := range j.findings[i] {
			key := [2]string{f.item.ID, f.item.Digest}
			if f.change == StatusRemoved || f.item.Prose && f.item.Value == nil && unmentioned[key] {
				continue
			}
			id := f.item.ID
			if f.offeredTo != nil {
				id = f.offeredTo.item.ID
			}
			verdict, err := j.applyListsTo(a, f, sharedDigest(digests[id]))
			if err != nil {
				return err
			}
			if f.item.Prose && f.item.Value == nil {
				unmentioned[key] = !slices.ContainsFunc(verdict, func(answer allowlist.Finding) bool { return answer.Outcome != allowlist.Unlisted })
			}
		}
		preapproveParts(j.findings[i])
		if err := j.judgeOverPreapproved(i, a); err != nil {
			return err
		}
	}
	return nil
}

func (j *judgement) applyListsTo(a *loaded, f *finding, digest string) (allowlist.Verdict, error) {
	verdict, err := j.askLists(a, f, digest)
	if err != nil {
		return nil, err
	}
	// The way off a denied release is the pin that trust.lock or a review offers in place of the approved
	// one. If that pin passes, the item is only changed, so that it can be approved with it.
	if verdict.Has(allowlist.Denied) && !f.pending() && len(f.item.Launches) > 0 {
		moved := *f
		moved.loosens()
		movedVerdict, err := j.askLists(a, &moved, digest)
		if err != nil {
			return nil, err
		}
		if !movedVerdict.Has(allowlist.Denied) {
			denial, _ := verdict.First(allowlist.Denied)
			moved.item.Notes = append([]string{"as approved before, it is " + safetext.Redact(denial.String())}, moved.item.Notes...)
			*f, verdict = moved, movedVerdict
		}
	}
	// An approval that lacks what a list requires is asked for again, and is then judged as it would be given.
	if verdict.Has(allowlist.Unmet) && !f.pending() {
		unmet, _ := verdict.First(allowlist.Unmet)
		f.loosens()
		j.notice(f, ", as approved before, is "+safetext.Redact(unmet.String()))
		if verdict, err = j.askLists(a, f, digest); err != nil {
			return nil, err
		}
	}
	f.listed = verdict
	j.follow(verdict, f)
	return verdict, nil
}

// askLists looks for obstacles to a pre-approval only when there is one, as that reads the user's config.
func (j *judgement) askLists(a *loaded, f *finding, digest string) (allowlist.Verdict, error) {
	subject, err := j.subjectOf(a, f)
	subject.SharedDigest = digest
	j.addReleasedDigests(&subject, cmp.Or(f.offeredTo, f).item)
	verdict := j.lists.Judge(subject, j.at)
	if err != nil || !verdict.Has(allowlist.Preapproved) || !f.pending() {
		return verdict, err
	}
	if subject.Obstacle, err = j.obstacle(a, f); subject.Obstacle != "" {
		verdict = j.lists.Judge(subject, j.at)
	}
	return verdict, err
}

// notice tells the user about an item, once. The text follows the item's ID.
func (j *judgement) notice(f *finding, text string) {
	if text = f.item.ID + text; !slices.Contains(j.notices, text) {
		j.notices = append(j.notices, text)
	}
}

func (j *judgement) follow(verdict allowlist.Verdict, f *finding) {
	var notes []string
	denied := verdict.Has(allowlist.Denied)
	for _, answer := range verdict {
		// A running agent's launches have been checked by whoever started it.
		if answer.Unchecked != "" && !denied && j.options.Since == nil {
			j.notice(f, fmt.Sprintf(": allowlist %q denies packages, and could not check the dependencies of %s, which has no pin; "+
				"`trust lock` pins it, and `trust run` checks them before it starts", answer.List, safetext.Redact(answer.Unchecked)))
		}
		if answer.Exception != "" && !denied {
			j.notice(f, fmt.Sprintf(": in allowlist %q, %s", answer.List, safetext.Redact(answer.Exception)))
		}
		if answer.Outcome == allowlist.Unlisted || answer.Outcome == allowlist.Listed && !f.pending() {
			continue
		}
		text := safetext.Redact(answer.String())
		switch {
		case answer.Outcome == allowlist.Denied:
			f.status, f.effect, notes = StatusDenied, Looser, append(notes, text)
		case answer.Outcome == allowlist.Audited:
			j.notice(f, " is "+text)
		case denied || !f.pending():
		case answer.Outcome == allowlist.Preapproved && verdict.Has(allowlist.Unmet):
		case answer.Outcome == allowlist.Preapproved:
			f.status, f.preapproved, notes = StatusApproved, true, append(notes, text)
		default:
			notes = append(notes, text)
		}
	}
	f.item.Notes = append(notes, f.item.Notes...)
}

// unmetRequirement refuses an approval that would lack what a list requires of it.
func (f *finding) unmetRequirement() error {
	unmet, _ := f.listed.First(allowlist.Unmet)
	return fault.New(fault.Denied, "%s is %s; give it that, or approve the rest with --item", f.item.ID, safetext.Redact(unmet.String()))
}

// preapproveParts lets a list's word for a plugin stand for the parts that the plugin's digest covers.
func preapproveParts(findings []*finding) {
	wholes := map[string]bool{}
	for _, f := range findings {
		wholes[f.item.ID] = f.preapproved
	}
	for _, f := range findings {
		if wholes[f.item.PartOf] && (f.status == StatusNew || f.status == StatusChanged) {
			f.status, f.preapproved = StatusApproved, true
		}
	}
}

// judgeOverPreapproved judges the free changes again, on top of the pre-approved settings. One that is
// harmless alone may widen those, and no person has seen the two together.
func (j *judgement) judgeOverPreapproved(i int, a *loaded) error {
	if !slices.ContainsFunc(j.findings[i], func(f *finding) bool { return f.preapproved && f.item.ByMerge }) {
		return nil
	}
	var ref reference
	free := map[string]*finding{}
	for _, f := range j.findings[i] {
		if f.preapproved {
			ref.records = append(ref.records, receipt.Record{Item: f.item, Standing: receipt.Approved})
		} else if f.before != nil {
			ref.records = append(ref.records, *f.before)
		}
		if f.status == StatusFree {
			free[f.item.ID] = f
		}
	}
	again, err := j.judge(a, ref)
	for _, f := range again {
		if first := free[f.item.ID]; first != nil && f.pending() {
			first.status, first.effect, first.reason, first.witness = f.status, f.effect, f.reason, f.witness
		}
	}
	return err
}
