package ui

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust"
)

// section is a heading of the review. Sections are in the order of their values, worst first.
type section int

const (
	malware section = iota
	denied
	unreadable
	hidden
	bypasses
	unsandboxes
	leaks
	runsCode
	loosens
	redirects
	notUnderstood
	instructs
	notInstalled
)

func (s section) heading() (string, style) {
	heading := headings[s]
	return heading.text, heading.colour
}

var headings = [...]struct {
	text   string
	colour style
}{
	malware:       {"DENIED AS KNOWN MALWARE", red},
	denied:        {"DENIED BY AN ALLOWLIST", red},
	unreadable:    {"CANNOT BE CHECKED", red},
	hidden:        {"HIDES TEXT FROM YOU", red},
	bypasses:      {"ACTS WITHOUT ASKING YOU", red},
	unsandboxes:   {"SWITCHES A SANDBOX OFF", red},
	leaks:         {"SENDS YOUR CREDENTIALS ELSEWHERE", red},
	runsCode:      {"RUNS CODE", red},
	loosens:       {"LOOSENS PERMISSIONS", yellow},
	redirects:     {"REDIRECTS DATA OR CREDENTIALS", yellow},
	notUnderstood: {"NOT UNDERSTOOD", yellow},
	instructs:     {"INSTRUCTS THE MODEL", cyan},
	notInstalled:  {"ONLY FOR AGENTS THAT ARE NOT INSTALLED HERE", cyan},
}

func sectionOf(item trust.Item) section {
	switch {
	case item.Malware != "":
		return malware
	case item.Status == trust.StatusDenied:
		return denied
	case item.Unverifiable:
		return unreadable
	case item.Type == trust.TypeHiddenText:
		return hidden
	case item.Kind == trust.KindCode:
		return runsCode
	case item.Kind == trust.KindPermission:
		return loosens
	case item.Kind == trust.KindRedirect:
		return redirects
	case item.Kind == trust.KindInstructions:
		return instructs
	}
	return notUnderstood
}

// reviewSection lifts a dangerous item out of the section of its kind.
func reviewSection(item trust.Item) section {
	lifted := map[trust.Danger]section{trust.DangerBypass: bypasses, trust.DangerSandbox: unsandboxes, trust.DangerCredentials: leaks}
	if higher, ok := lifted[item.Danger]; ok {
		return min(higher, sectionOf(item))
	}
	return sectionOf(item)
}

// form is how a row's items belong together.
type form int

const (
	// repeats are one thing that several files, events or agents ask for.
	repeats form = iota
	// list is several things of one sort, shown a line each.
	list
	// prose is new instruction text, shown as counts.
	prose
	// folded is everything for agents that are not installed, shown as counts.
	folded
)

// row is one numbered entry of the review.
type row struct {
	section section
	form    form
	items   []trust.Item
}

// rowsOf groups the pending items, worst first.
func rowsOf(report *trust.Report) []*row {
	var pending []*row
	for _, item := range report.Items {
		if item.Pending() && !shownElsewhere(report, item) {
			pending = append(pending, &row{reviewSection(item), repeats, []trust.Item{item}})
		}
	}
	rows := gather(gather(pending, func(r *row) (string, form) { return repeatKey(report, r) }), listKey)
	slices.SortStableFunc(rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(a.section, b.section), cmp.Compare(a.form/prose, b.form/prose))
	})
	return rows
}

// rowsOf is the function of that name, with what only absent agents would load folded into one last row. Nothing
// above "runs code" is folded.
func (s Screen) rowsOf(report *trust.Report) []*row {
	rest := &row{section: notInstalled, form: folded}
	all := rowsOf(report)
	rows := slices.DeleteFunc(slices.Clone(all), func(r *row) bool {
		agents := distinct(r.items, func(item trust.Item) []string { return item.Agents })
		folds := !s.Full && r.section >= runsCode && !slices.ContainsFunc(agents, func(agent string) bool { return !slices.Contains(s.Absent, agent) })
		if folds {
			rest.items = append(rest.items, r.items...)
		}
		return folds
	})
	if len(rows) == len(all) {
		return all
	}
	return append(rows, rest)
}

// shownElsewhere reports whether an item is a pin that the row of a pending launch describes in full.
// Approving that row approves the pin too.
func shownElsewhere(report *trust.Report, pin trust.Item) bool {
	return len(pin.For) > 0 && pin.Status != trust.StatusDenied && slices.ContainsFunc(report.Items, func(item trust.Item) bool {
		return item.Pending() && item.Status != trust.StatusDenied && !item.Unverifiable && slices.Contains(pin.For, item.ID)
	})
}

// gather joins the rows that have one section, status and key. A row with no key stays alone.
func gather(rows []*row, keyOf func(*row) (string, form)) []*row {
	var gathered []*row
	byKey := map[string]*row{}
	for _, r := range rows {
		key, form := keyOf(r)
		if form == prose {
			r.form = prose
		}
		full := fmt.Sprint(r.section, r.items[0].Status, key)
		if first := byKey[full]; first != nil && key != "" {
			first.form, first.items = form, append(first.items, r.items...)
			continue
		}
		byKey[full], gathered = r, append(gathered, r)
	}
	return gathered
}

func isProse(item trust.Item) bool {
	return item.Kind == trust.KindInstructions && item.ID == item.Path
}

// isPlainImport is an import of a Markdown file in the workspace, whose text is in the review anyway.
func isPlainImport(item trust.Item) bool {
	return item.Kind == trust.KindInstructions && item.Type == trust.TypeImport && strings.HasSuffix(item.Name, ".md")
}

// scriptFolder returns a command up to its script's name, if it does nothing but run one script of the workspace.
func scriptFolder(item trust.Item) string {
	command := commandLine(item)
	at := strings.LastIndexByte(command, '/') + 1
	name := strings.Trim(command[at:], `"`)
	if at == 0 || strings.Count(command, " ") > 1 || strings.ContainsAny(command, ";&|`\n") || !slices.ContainsFunc(item.Files, func(file string) bool { return path.Base(file) == name }) {
		return ""
	}
	return command[:at]
}

// splitLastWord takes a subcommand or the like off the end of a command of three words or more.
func splitLastWord(command string) (head, word string) {
	at := strings.LastIndexByte(command, ' ')
	operands := slices.DeleteFunc(strings.Fields(command), func(field string) bool { return field[0] == '-' })
	if len(operands) < 3 || !wordlist.IsPlain(command[at+1:], "-_") {
		return command, ""
	}
	return command[:at], command[at+1:]
}

func isNew(item trust.Item) bool {
	return item.Status == trust.StatusNew || item.Status == trust.StatusDeclined
}

func isHook(item trust.Item) bool { return item.Type == trust.TypeHook }

func repeatKey(report *trust.Report, r *row) (string, form) {
	switch item := r.items[0]; {
	case item.Danger != "":
		return "", repeats
	case isNew(item) && (isProse(item) || isPlainImport(item)):
		return "prose", prose
	case isHook(item) && isNew(item) && scriptFolder(item) != "":
		return "scripts " + scriptFolder(item), repeats
	case isHook(item) && item.Command != nil && len(item.Files) > 0 && isNew(item):
		// Hooks that hand each event to one script are one program.
		return fmt.Sprintf("program %q", item.Files), repeats
	case item.OnlyFilesChanged:
		// One change to the project's code is one thing to read, however many commands run it.
		return "change " + report.Changes(item.ID), repeats
	case item.Command != nil && isNew(item):
		head, _ := splitLastWord(commandLine(item))
		return fmt.Sprintf("command %q %q", head, item.Files), repeats
	case item.Command != nil:
		return fmt.Sprintf("command %q %q", item.Command, item.Files), repeats
	case item.Type == trust.TypeServer:
		return "server " + item.Summary, repeats
	default:
		return "same " + item.Digest + item.Summary, repeats
	}
}

func listKey(r *row) (string, form) {
	item := r.items[0]
	switch {
	case r.form == prose || !isNew(item) || item.Pin != "" || item.For != nil || r.section < runsCode:
		return "", r.form
	case item.Type == trust.TypeImport:
		return "imports", list
	case item.Type == trust.TypeFrontMatter || item.Type == trust.TypeInlineShell:
		return fmt.Sprintf("sort %s %q %s", item.Type, item.Name, sortOfFile(item.Path)), list
	case item.Command == nil && item.Witness == nil && len(item.Files) == 0 && len(r.items) == 1 && item.ID != item.Path && item.Type != trust.TypeServer:
		return "file " + item.Path, list
	}
	return "", r.form
}

// sortOfFile tells skills, commands and agents apart, by the name or the folder that makes a file one of them.
func sortOfFile(name string) string {
	if strings.EqualFold(path.Base(name), "SKILL.md") {
		return "skill"
	}
	for folder := range strings.SplitSeq(name, "/") {
		if sort := strings.TrimSuffix(folder, "s"); sort == "command" || sort == "agent" {
			return sort
		}
	}
	return path.Dir(name)
}

func (r *row) ids() []string {
	return distinct(r.items, func(item trust.Item) []string { return []string{item.ID} })
}

func distinct(items []trust.Item, of func(trust.Item) []string) []string {
	var values []string
	seen := map[string]bool{}
	for _, item := range items {
		for _, value := range of(item) {
			if !seen[value] {
				seen[value], values = true, append(values, value)
			}
		}
	}
	return values
}

// some names the first few values and counts the rest.
func some(values []string, shown int) string {
	if len(values) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(values[:shown], ", "), len(values)-shown)
	}
	return strings.Join(values, ", ")
}

func (r *row) title() string {
	first := r.items[0]
	titles := distinct(r.items, func(item trust.Item) []string { return []string{item.Title} })
	noun, _, _ := strings.Cut(first.Title, ` "`)
	switch {
	case r.form == prose:
		return r.proseTitle()
	case r.form == folded:
		return r.foldedTitle()
	case len(titles) == 1:
		return first.Title
	case r.allAre(trust.TypeHook):
		return Count(len(r.items), "hook")
	case r.isOneSort() && !strings.Contains(noun, " of ") && !strings.Contains(noun, " in "):
		return Count(len(titles), noun)
	case r.isOneSort():
		at := strings.LastIndexByte(noun, ' ') + 1
		return noun[:at] + Count(len(titles), noun[at:])
	case r.form == repeats:
		return fmt.Sprintf("%s and %d more", first.Title, len(titles)-1)
	case r.allAre(trust.TypeImport):
		return Count(len(titles), "import")
	case r.allAre(trust.TypeVariable):
		return Count(len(titles), "variable")
	}
	return Count(len(titles), "setting")
}

// isOneSort reports whether the titles differ only in a quoted name, such as a skill's.
func (r *row) isOneSort() bool {
	noun, _, named := strings.Cut(r.items[0].Title, ` "`)
	return named && !slices.ContainsFunc(r.items, func(item trust.Item) bool { return !strings.HasPrefix(item.Title, noun+` "`) })
}

func (r *row) allAre(wanted trust.Type) bool {
	return !slices.ContainsFunc(r.items, func(item trust.Item) bool { return item.Type != wanted })
}

// foldedTitle reads like "cursor, gemini: 3 items, of which 2 run code".
func (r *row) foldedTitle() string {
	agents := distinct(r.items, func(item trust.Item) []string { return item.Agents })
	title := some(agents, 4) + ": " + Count(len(r.items), "item")
	switch code := len(slices.DeleteFunc(slices.Clone(r.items), func(item trust.Item) bool { return item.Kind != trust.KindCode })); code {
	case 0:
		return title
	case 1:
		return title + ", of which 1 runs code"
	default:
		return fmt.Sprintf("%s, of which %d run code", title, code)
	}
}

// nameOf is the part of an item's title that tells it from the others in its row.
func (r *row) nameOf(item trust.Item, oneSort bool) string {
	if _, quoted, _ := strings.Cut(item.Title, ` "`); oneSort {
		return strings.TrimSuffix(quoted, `"`)
	}
	if item.Type == trust.TypeImport || item.Type == trust.TypeVariable {
		return item.Name
	}
	return item.Title
}

// proseTitle reads like "AGENTS.md (84 lines), 12 skills and 3 rules".
func (r *row) proseTitle() string {
	var files, nouns, parts []string
	counts := map[string]int{}
	for _, item := range r.items {
		noun, _, named := strings.Cut(item.Title, ` "`)
		if !isProse(item) {
			noun, named = "import", true
		} else if len(r.items) <= 2 || !named && (path.Dir(item.Path) == "." || path.IsAbs(item.Path) || len(r.items) <= 4) {
			files = append(files, fmt.Sprintf("%s (%s)", item.Path, item.Summary))
			continue
		}
		if !named {
			noun = "other file"
		}
		if counts[noun]++; counts[noun] == 1 {
			nouns = append(nouns, noun)
		}
	}
	if len(files) > 0 {
		parts = append(parts, some(files, 4))
	}
	for _, noun := range nouns {
		parts = append(parts, Count(counts[noun], noun))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}

func (r *row) place() string {
	first := r.items[0]
	place := first.Path
	if first.Line > 0 && first.ID != first.Path {
		place = fmt.Sprintf("%s:%d", place, first.Line)
	}
	if others := len(distinct(r.items, func(item trust.Item) []string { return []string{item.Path} })) - 1; others > 0 {
		return fmt.Sprintf("%s and %d more", place, others)
	}
	return place
}

func (r *row) agents() string {
	agents := distinct(r.items, func(item trust.Item) []string { return item.Agents })
	if len(agents) > 3 {
		return Count(len(agents), "agent")
	}
	return strings.Join(agents, ", ")
}

// commandLine is an item's command as a person would type it.
func commandLine(item trust.Item) string {
	if len(item.Command) == 3 && item.Command[0] == "sh" && item.Command[1] == "-c" {
		return item.Command[2]
	}
	return safetext.Command(item.Command...)
}

// what says in one line what an item does.
func what(item trust.Item) string {
	switch {
	case item.Witness != nil:
		return witnessText(*item.Witness)
	case item.Command != nil:
		return commandLine(item)
	}
	return item.Summary
}

func witnessText(w trust.Witness) string {
	call := fmt.Sprintf("%s `%s`", w.Tool, w.Subject)
	switch {
	case w.Subject == "*" || w.Subject == "example" || w.Subject == "":
		call = "the tool " + w.Tool
	case strings.EqualFold(w.Tool, "bash"):
		call = "`" + w.Subject + "`"
	}
	before := map[string]string{"deny": "is denied today", "ask": "asks you today", "default": "has no rule today"}[w.Before]
	after := map[string]string{"ask": "it would only ask", "default": "no rule would stop it", "allow": "it would run unasked"}[w.After]
	if w.Profile != "" {
		call = fmt.Sprintf("in the %s agent, %s", w.Profile, call)
	}
	return fmt.Sprintf("%s %s; %s", call, before, after)
}
