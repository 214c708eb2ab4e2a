package vscode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
)

// maxTaskSteps bounds the work on automatic tasks, each of which may depend on every other.
// A step is about one byte of a task, each time that the task is looked at.
const maxTaskSteps = 4 << 20

var systems = []string{"linux", "osx", "windows"}

// task is one task with the settings that its file gives to all.
type task struct {
	adapter.Doc
	value, shared, inputs *parse.Value
	automatic             bool
	// names are those by which dependsOn may mean it, and detected is its detectedName.
	names    []string
	detected string
}

func (e *editor) readTasks(doc adapter.Doc, file *parse.Value) {
	shared := parse.NewObject()
	for _, field := range file.Without("version", "tasks", "inputs", "presentation", "problemMatcher", "$schema").Members() {
		field.Value = field.Value.Without("tasks")
		shared.Fields = append(shared.Fields, field)
	}
	values := file.Get("tasks").Elements()
	for _, system := range systems {
		values = slices.Concat(values, file.Get(system, "tasks").Elements())
	}
	allAutomatic, inputs := isAutomatic(shared), file.Get("inputs")
	if len(values) == 0 && allAutomatic {
		values = []*parse.Value{{Type: parse.Object, Line: file.Line}}
	}
	for _, value := range values {
		t := task{Doc: doc, value: value, shared: shared, inputs: inputs, automatic: allAutomatic || isAutomatic(value)}
		t.detected = t.detectedName()
		t.names = slices.DeleteFunc([]string{t.label(), t.detected, value.Get("taskName").Str(), value.Get("identifier").Str()}, func(name string) bool { return name == "" })
		if value.Get("group").Str() == "build" || value.Get("group", "kind").Str() == "build" {
			t.names = append(t.names, "${defaultBuildTask}")
		}
		e.tasks = append(e.tasks, t)
	}
}

// isAutomatic reports whether a task runs on any event. The editor takes the event's name in any letter case.
func isAutomatic(value *parse.Value) bool {
	return slices.ContainsFunc(variants(value), func(v *parse.Value) bool {
		event := v.Get("runOptions", "runOn")
		return event != nil && !strings.EqualFold(event.Str(), "default")
	})
}

// variants returns a task and its overrides for each operating system.
func variants(value *parse.Value) []*parse.Value {
	all := []*parse.Value{value}
	for _, system := range systems {
		if override := value.Get(system); override != nil {
			all = append(all, override)
		}
	}
	return all
}

func (t task) label() string {
	return cmp.Or(t.value.Get("label").Str(), t.value.Get("taskName").Str(), t.detectedName())
}

// detectedName is what the editor calls a task that an extension provides, such as "npm: build".
func (t task) detectedName() string {
	return t.value.Get("type").Str() + ": " + cmp.Or(t.value.Get("script").Str(), t.value.Get("task").Str(), t.value.Get("command").Str())
}

// answersTo reports whether an entry of dependsOn may mean this task.
func (t task) answersTo(reference *parse.Value) bool {
	if reference.Is(parse.Object) {
		return !slices.ContainsFunc(reference.Fields, func(f parse.Field) bool {
			own := t.value.Get(f.Key)
			return own != nil && own.String() != f.Value.String() || own == nil && f.Key == "type"
		})
	}
	folder, isDetected := strings.CutPrefix(reference.Str(), t.detected)
	return slices.Contains(t.names, reference.Str()) || isDetected && strings.HasPrefix(folder, " - ")
}

func (t task) references() []*parse.Value {
	var references []*parse.Value
	for _, variant := range variants(t.value) {
		if named := variant.Get("dependsOn"); named.Is(parse.List) {
			references = append(references, named.List...)
		} else if named != nil {
			references = append(references, named)
		}
	}
	return references
}

func (e *editor) automaticTasks() {
	for i, t := range e.tasks {
		if t.automatic {
			e.automatic(i)
		}
		if !e.spend(0) {
			e.Unparsed(t.File, &parse.Error{Limit: true, Cause: fmt.Sprintf("has automatic tasks that take more than the limit of %d steps to follow", maxTaskSteps)})
			return
		}
	}
}

func (e *editor) spend(steps int) bool {
	e.steps += steps
	return e.steps <= maxTaskSteps
}

// withDependencies returns a task and all that it depends on, with a stand-in for each that no file defines.
func (e *editor) withDependencies(first int) []task {
	chain, seen := []task{e.tasks[first]}, map[int]bool{first: true}
	var detected []task
	for next := 0; next < len(chain); next++ {
		for _, reference := range chain[next].references() {
			found := false
			for i, candidate := range e.tasks {
				if !e.spend((1 + len(candidate.value.Fields)) * (1 + len(reference.Fields))) {
					return nil
				}
				if candidate.answersTo(reference) {
					if found = true; !seen[i] {
						seen[i], chain = true, append(chain, candidate)
					}
				}
			}
			if !found {
				detected = append(detected, task{Doc: chain[next].Doc, value: detectedTask(reference)})
			}
		}
	}
	return append(chain, detected...)
}

// automatic adds a task that runs without being picked as one item, with the tasks that it depends on.
func (e *editor) automatic(index int) {
	first := e.tasks[index]
	item := adapter.Item{Kind: adapter.Code, Key: []string{"tasks", first.label()}, Line: first.value.Line,
		Title: fmt.Sprintf("automatic task %q", first.label()), Value: &parse.Value{Type: parse.List}}
	var lines []string
	for _, t := range slices.Backward(e.withDependencies(index)) {
		meaning := t.value.Without("detail", "icon", "presentation", "problemMatcher", "group", "hide")
		if !t.shared.IsEmpty() && t.shared != nil {
			meaning = parse.NewObject(parse.Field{Key: "task", Value: meaning}, parse.Field{Key: "for all tasks", Value: t.shared})
		}
		variables := e.variables(meaning, t.inputs)
		if !e.spend(len(variables.String())) {
			return
		}
		item.Value.List = append(item.Value.List, meaning)
		if !variables.IsEmpty() {
			item.Value.List = append(item.Value.List, variables)
		}
		follower := e.Follow(t.File, t.Vars)
		lines = append(lines, t.follow(follower, variables)...)
		item = item.Reaches(follower)
	}
	item.SortCovers()
	item.Summary = "runs when the folder opens"
	if lines = slices.Compact(lines); len(lines) > 0 {
		script := strings.Join(lines, "; ")
		item.Command, item.Summary = []string{"sh", "-c", script}, "runs "+adapter.Brief(script)
		item.Notes = slices.Insert(item.Notes, 0, "starts when the folder opens")
	}
	e.Add(first.File, item)
}

// detectedTask stands for a task that no file defines, and that an extension would find.
func detectedTask(reference *parse.Value) *parse.Value {
	if reference.Is(parse.Object) {
		return reference
	}
	kind, name, _ := strings.Cut(reference.Str(), ": ")
	name, path, _ := strings.Cut(name, " - ")
	return parse.NewObject(parse.Field{Key: "type", Value: parse.NewString(kind)}, parse.Field{Key: "script", Value: parse.NewString(name)},
		parse.Field{Key: "path", Value: parse.NewString(path)})
}

// variables returns the values behind each ${config:NAME} and ${input:ID} in a task, under those spellings.
func (e *editor) variables(meaning, inputs *parse.Value) *parse.Value {
	found := parse.NewObject()
	text := meaning.String()
	e.spend(len(text))
	for _, rest := range strings.Split(text, "${")[1:] {
		if !e.spend(len(inputs.Elements()) + len(found.Fields)) {
			break
		}
		variable, _, _ := strings.Cut(rest, "}")
		values := &parse.Value{Type: parse.List}
		if name, ok := strings.CutPrefix(variable, "config:"); ok {
			for _, file := range e.settings {
				values.List = append(values.List, e.lookUp(file, name)...)
			}
		} else if id, ok := strings.CutPrefix(variable, "input:"); ok {
			values.List = slices.DeleteFunc(slices.Clone(inputs.Elements()), func(input *parse.Value) bool { return input.Get("id").Str() != id })
		}
		if key := "${" + variable + "}"; !values.IsEmpty() && found.Get(key) == nil {
			found.Fields = append(found.Fields, parse.Field{Key: key, Value: values})
		}
	}
	return found
}

// lookUp returns the values that a dotted name has in an object of settings, in any of their forms.
func (e *editor) lookUp(values *parse.Value, name string) []*parse.Value {
	e.spend(len(values.Members()))
	var found []*parse.Value
	for _, field := range values.Members() {
		if field.Key == name {
			found = append(found, field.Value)
		} else if rest, ok := strings.CutPrefix(name, field.Key+"."); ok {
			found = append(found, e.lookUp(field.Value, rest)...)
		} else if strings.HasPrefix(field.Key, "[") {
			found = append(found, e.lookUp(field.Value, name)...)
		}
	}
	return found
}

// follow covers what a task runs on each operating system, and returns those command lines.
func (t task) follow(follower *reach.Follower, variables *parse.Value) []string {
	spellings := []string{"${/}", "/", "${pathSeparator}", "/", "${env:", "${"}
	for _, field := range variables.Members() {
		if value := field.Value.List[0]; value.Is(parse.String) {
			spellings = append(spellings, field.Key, value.Text)
		}
	}
	for name, dir := range t.Vars {
		if strings.Contains(name, ":") {
			spellings = append(spellings, "${"+name+"}", dir)
		}
	}
	expand := strings.NewReplacer(spellings...).Replace
	var lines []string
	for _, system := range systems {
		// From the strongest to the weakest.
		layers := []*parse.Value{t.value.Get(system), t.value, t.shared.Get(system), t.shared}
		for _, layer := range slices.Backward(layers) {
			options := layer.Get("options")
			if dir := cmp.Or(options.Get("cwd").Str(), layer.Get("path").Str()); dir != "" {
				follower.Chdir(expand(dir))
			}
			for _, field := range options.Get("env").Members() {
				follower.Variable(field.Key, expand(field.Value.Str()))
			}
			if shell := options.Get("shell"); shell != nil {
				follower.Argv(append([]string{expand(cmp.Or(shell.Get("executable").Str(), "sh"))}, shell.Get("args").Strings()...))
			}
		}
		if line := commandLine(layers); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
			follower.Shell(expand(line))
		}
	}
	for _, value := range []*parse.Value{t.value.Without("label", "detail", "problemMatcher"), t.shared, variables} {
		value.ContainsText(func(text string) bool {
			follower.Mentions(expand(text))
			return false
		})
	}
	return lines
}

func commandLine(layers []*parse.Value) string {
	get := func(key string) *parse.Value {
		for _, layer := range layers {
			if value := layer.Get(key); value != nil {
				return value
			}
		}
		return nil
	}
	command, kind := strings.Join(texts(get("command")), " "), get("type").Str()
	switch name := cmp.Or(get("script").Str(), get("task").Str()); kind {
	case "", "shell", "cppbuild":
	case "process":
		if strings.Contains(command, " ") {
			command = `"` + command + `"`
		}
	case "npm":
		if command = "npm run " + safetext.Command(name); name == "install" {
			command = "npm install"
		}
	default:
		// An extension runs this type, and is nearly always named after its program.
		command = strings.TrimSpace(kind + " " + cmp.Or(command, name))
	}
	for _, arg := range texts(get("args")) {
		// The editor quotes only the arguments that hold a space, so the shell acts on the others.
		if strings.Contains(arg, " ") {
			arg = `"` + strings.ReplaceAll(arg, `"`, `\"`) + `"`
		}
		command += " " + arg
	}
	return strings.TrimSpace(command)
}

// texts reads a command or its arguments, any of which may be wrapped as {"value": ..., "quoting": ...}.
func texts(value *parse.Value) []string {
	switch {
	case value.Is(parse.Object):
		return texts(value.Get("value"))
	case value.Is(parse.List):
		var all []string
		for _, element := range value.List {
			all = append(all, texts(element)...)
		}
		return all
	}
	return value.Strings()
}
