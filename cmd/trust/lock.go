package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trustgate/trustgate/cmd/internal/ui"
	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/pintext"
	"github.com/trustgate/trustgate/verify"
	"github.com/trustgate/trustgate/verify/supply"
)

// everyPackage is the value of --update without a name. No package can have it.
const everyPackage = "*"

// locker brings one workspace's trust.lock up to date.
type locker struct {
	options trust.Options
	update  []string
	check   bool
	timeout time.Duration

	root string
	dirs userdir.Dirs
	// before and after hold the file's pins by request.
	before, after map[string]lockfile.Pin
	results       []lockResult
}

// lockResult is one line of the outcome.
type lockResult struct {
	Request string `json:"request"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Status is added, moved, kept, removed, skipped or failed; with --check, missing or unused.
	Status  string   `json:"status"`
	Detail  string   `json:"detail"`
	Changes []string `json:"changes,omitempty"`
}

func lockCommand() *cobra.Command {
	var l locker
	var asJSON bool
	command := &cobra.Command{
		Use:   "lock [DIR] [--update [NAME]]",
		Short: "Write trust.lock, which shares pins with a team",
		Long: `Pin every package that the workspace's agent config launches, write the pins to trust.lock, and install them.

Pins that are in the file, or that you have approved, stay as they are until --update. This approves nothing,
and runs no package's code. --check writes nothing, uses no network, and exits 1 if the file is out of date.`,
		Example: `  trust lock
  trust lock --update @acme/docs-mcp
  trust lock --check`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := l.folderAndName(args)
			if err != nil {
				return err
			}
			if err := l.run(command, dir); err != nil {
				return err
			}
			return l.print(command, asJSON)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&l.update, "update", nil, "move the pin of the package `NAME` to what is published today; with no name, all pins")
	flags.Lookup("update").NoOptDefVal = everyPackage
	flags.BoolVar(&l.check, "check", false, "only say whether trust.lock is up to date")
	flags.DurationVar(&l.timeout, "timeout", 5*time.Minute, "give up on a package after this `TIME`")
	command.MarkFlagsMutuallyExclusive("update", "check")
	addWorkspaceFlags(command, &l.options)
	addJSONFlag(command, &asJSON)
	return command
}

// folderAndName tells DIR from the NAME after --update, which the flag parser leaves among the arguments.
func (l *locker) folderAndName(args []string) (string, error) {
	if at := slices.Index(os.Args, "--update"); at >= 0 && at+1 < len(os.Args) {
		name := os.Args[at+1]
		if i := slices.Index(args, name); i >= 0 && (len(args) == 2 || !filepath.IsAbs(name) && !strings.HasPrefix(name, ".")) {
			l.update[slices.Index(l.update, everyPackage)] = name
			args = slices.Delete(args, i, i+1)
		}
	}
	if len(args) > 1 {
		return "", fault.New(fault.Usage, "name one folder; see `trust lock --help`")
	}
	return startFolder(args), nil
}

func (l *locker) updates(launch lockfile.Launch) bool {
	return slices.ContainsFunc(l.update, func(name string) bool { return name == everyPackage || names(name, launch) })
}

func names(name string, launch lockfile.Launch) bool {
	return name == launch.Name || name == launch.String() || name == launch.Key()
}

// readLock returns the pins of the workspace's trust.lock by request, and its bytes.
func readLock(root string) (map[string]lockfile.Pin, []byte, error) {
	path, pins := filepath.Join(root, lockfile.FileName), map[string]lockfile.Pin{}
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return pins, nil, nil
	} else if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return pins, nil, fault.New(fault.Workspace, "%s is a link; replace it with `trust lock --update`", path)
	}
	data, err := statefile.Read(path, lockfile.MaxFileSize)
	var list []lockfile.Pin
	if err == nil {
		list, err = lockfile.Parse(data)
	}
	if err != nil {
		return pins, nil, fault.New(fault.Workspace, "%w", err)
	}
	for _, pin := range list {
		pins[pin.Request] = pin
	}
	return pins, data, nil
}

func (l *locker) run(command *cobra.Command, dir string) error {
	report, err := trust.Check(command.Context(), dir, l.options)
	if err != nil {
		return err
	}
	packages, err := report.Packages()
	if err != nil {
		return err
	}
	for _, name := range l.update {
		if name != everyPackage && !slices.ContainsFunc(packages, func(p trust.Package) bool { return names(name, p.Launch) }) {
			return fault.New(fault.Usage, "nothing here launches a package named %q; `trust lock --check` lists them, and a folder goes before --update", name)
		}
	}
	var old []byte
	l.root = report.Root
	// Updating all pins needs nothing from the old file, so it also replaces a damaged one.
	if l.before, old, err = readLock(l.root); err != nil && (!slices.Contains(l.update, everyPackage) || errors.Is(err, lockfile.ErrNewer)) {
		return err
	}
	if l.dirs, err = userdir.Current(); err != nil {
		return err
	}
	request, err := l.plan(packages)
	if err != nil {
		return err
	}
	chosen, err := settings.Load(l.dirs)
	if err != nil {
		return err
	}
	// From a subfolder or for some agents, the launches that use the other pins are out of sight.
	l.settleUnused(report.Start == "." && len(l.options.Agents) == 0 && len(chosen.Agents) == 0)
	if l.check {
		return nil
	}
	answers, err := supply.Command{Progress: command.ErrOrStderr()}.Resolve(command.Context(), request)
	if err != nil {
		return err
	}
	for i, launch := range request.Launches {
		if answers[i].Pin != nil {
			l.take(launch, *answers[i].Pin)
		} else if answers[i].Offline || l.before[launch.Key()].Request != "" {
			return fmt.Errorf("cannot pin %s: %s; %s is unchanged", launch, answers[i].Error, lockfile.FileName)
		} else {
			l.note(launch, "failed", "cannot be pinned: "+answers[i].Error)
		}
	}
	if err := l.install(command, packages); err != nil {
		return err
	}
	data, err := lockfile.Format(slices.Collect(maps.Values(l.after)))
	if err != nil || bytes.Equal(data, bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n"))) {
		return err
	}
	path := filepath.Join(l.root, lockfile.FileName)
	if _, missing := os.Lstat(path); missing != nil && len(l.after) == 0 {
		return nil //nolint:nilerr // there is no file, and nothing to put in one
	}
	return statefile.Replace(path, data, 0o644)
}

// plan settles the launches that need no network, and returns the request for the rest.
func (l *locker) plan(packages []trust.Package) (verify.ResolveRequest, error) {
	request := verify.ResolveRequest{Root: l.root, Timeout: l.timeout}
	l.after = map[string]lockfile.Pin{}
	seen := map[string]bool{}
	for _, p := range packages {
		key := p.Launch.Key()
		if seen[key] && key != "" || p.Offer {
			continue
		}
		seen[key] = true
		switch pin, locked := l.before[key]; {
		case key == "":
			l.note(p.Launch, "skipped", "cannot be pinned: "+p.Launch.Unpinnable)
		case p.OwnCopy && !locked:
			l.note(p.Launch, "skipped", "runs the project's own copy")
		case l.updates(p.Launch):
			request.Add(p.Launch)
			l.after[key] = pin
		case locked && !pin.Serves(p.Launch):
			return request, fault.New(fault.Workspace, "%s pins %s to %s %s, which is not what is asked for; run `trust lock --update`", lockfile.FileName, p.Launch, pin.Name, pin.Version)
		case locked:
			l.take(p.Launch, pin)
		case l.check:
			l.note(p.Launch, "missing", "is not in "+lockfile.FileName)
		case p.Pin != nil:
			l.take(p.Launch, *p.Pin)
		default:
			request.Add(p.Launch)
		}
	}
	maps.DeleteFunc(l.after, func(_ string, pin lockfile.Pin) bool { return pin.Request == "" })
	return request, nil
}

func (l *locker) note(launch lockfile.Launch, status, detail string) {
	if !slices.ContainsFunc(l.results, func(r lockResult) bool { return r.Name == launch.String() && r.Detail == detail }) {
		l.results = append(l.results, lockResult{Request: launch.Key(), Name: launch.String(), Status: status, Detail: detail})
	}
}

func (l *locker) take(launch lockfile.Launch, pin lockfile.Pin) {
	const changesShown = 20
	result := lockResult{Request: pin.Request, Name: launch.String(), Version: pin.Version, Status: "kept", Detail: "pins to " + pintext.Summary(pin)}
	switch old, existed := l.before[pin.Request]; {
	case !existed:
		result.Status, result.Changes = "added", pintext.Warnings(pin)
	case old.ID() != pin.ID():
		result.Status, result.Detail = "moved", pintext.Move(old, pin)
		result.Changes = slices.Concat(pintext.PublisherAlarms(l.dirs, old, pin), pintext.Changes(old, pin, changesShown), pintext.Warnings(pin))
	}
	l.after[pin.Request], l.results = pin, append(l.results, result)
}

func (l *locker) settleUnused(seesAll bool) {
	for key, pin := range l.before {
		if _, used := l.after[key]; used || !seesAll {
			l.after[key] = pin
			continue
		}
		result := lockResult{Request: key, Name: pin.Name, Version: pin.Version, Status: "removed", Detail: "is no longer used"}
		if l.check {
			result.Status = "unused"
		}
		l.results = append(l.results, result)
	}
}

// install fills the store, which also proves that the digests can be met. What an allowlist denies is left
// out, as is a build from source: that runs code, and so waits for approval.
func (l *locker) install(command *cobra.Command, packages []trust.Package) error {
	request := verify.InstallRequest{Root: l.root, Timeout: l.timeout}
	for key, pin := range l.after {
		used := slices.ContainsFunc(packages, func(p trust.Package) bool { return p.Launch.Key() == key && p.Status != trust.StatusDenied })
		if used && (pin.Ecosystem != lockfile.Git || pin.Installer != lockfile.PyPI) {
			request.Pins = append(request.Pins, pin)
		}
	}
	err := supply.Command{Progress: command.ErrOrStderr()}.Install(command.Context(), request)
	if err == nil || fault.CodeOf(err) == fault.Verification {
		return err
	}
	// The pins are sound, and may be for a teammate's machine.
	fmt.Fprintln(command.ErrOrStderr(), "trust: "+safetext.Line(err.Error()))
	return nil
}

func (l *locker) print(command *cobra.Command, asJSON bool) error {
	slices.SortStableFunc(l.results, func(a, b lockResult) int { return strings.Compare(a.Name, b.Name) })
	has := func(statuses ...string) bool {
		return slices.ContainsFunc(l.results, func(r lockResult) bool { return slices.Contains(statuses, r.Status) })
	}
	var status error
	last := lockfile.FileName + " is up to date."
	switch {
	case has("missing", "unused"):
		status, last = cli.Exit(cli.ExitReview), lockfile.FileName+" is out of date; run `trust lock`."
	case has("failed"):
		status, last = cli.Exit(cli.ExitError), "Some packages are not pinned. Correct or remove their entries, and run `trust lock` again."
	case has("added", "moved", "removed"):
		last = fmt.Sprintf("Wrote %s to %s. Commit it, and approve it with `trust review`.", ui.Count(len(l.after), "pin"), lockfile.FileName)
	case len(l.after) == 0:
		last = "There is nothing to pin."
	}
	out := command.OutOrStdout()
	if asJSON {
		return cmp.Or(cli.PrintJSON(out, struct {
			Schema   int          `json:"schema"`
			Path     string       `json:"path"`
			UpToDate bool         `json:"upToDate"`
			Pins     []lockResult `json:"pins"`
		}{1, filepath.Join(l.root, lockfile.FileName), status == nil, append([]lockResult{}, l.results...)}), status)
	}
	for _, result := range l.results {
		fmt.Fprintf(out, "%-8s %s\n", result.Status, safetext.Line(safetext.Redact(result.Name+" "+result.Detail)))
		for _, change := range result.Changes {
			fmt.Fprintf(out, "%-10s %s\n", "", safetext.Line(change))
		}
	}
	fmt.Fprintln(out, last)
	return status
}
