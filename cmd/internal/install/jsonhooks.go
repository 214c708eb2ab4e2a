package install

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/trustgate/trustgate/internal/decode"
)

// handler is one hook, with the fields of every agent that keeps hooks in JSON.
type handler struct {
	Type       string   `json:"type,omitempty"`
	Name       string   `json:"name,omitempty"`
	Command    string   `json:"command,omitempty"`
	Args       []string `json:"args,omitempty"`
	Bash       string   `json:"bash,omitempty"`
	Timeout    int      `json:"timeout,omitempty"`
	TimeoutSec int      `json:"timeoutSec,omitempty"`
	FailClosed bool     `json:"failClosed,omitempty"`
}

// jsonHooks is an agent's hooks file: {"hooks": {EVENT: [ENTRY]}}.
type jsonHooks struct {
	agent   string
	events  []string
	handler handler
	// grouped means that an entry is {"hooks": [HANDLER]}, and not the handler itself.
	grouped bool
	// versioned means that the file needs "version": 1.
	versioned bool
}

func (h jsonHooks) entry() any {
	if h.grouped {
		return map[string][]handler{"hooks": {h.handler}}
	}
	return h.handler
}

// handlers returns the places of an event's handlers, ours and the user's, in the file's order.
func (h jsonHooks) handlers(f *jsonFile, event string) (ours, theirs [][]string) {
	var places [][]string
	for _, entry := range children(f.at("hooks", event)) {
		if !h.grouped {
			places = append(places, []string{"hooks", event, entry.key})
			continue
		}
		for _, inner := range children(f.at("hooks", event, entry.key, "hooks")) {
			places = append(places, []string{"hooks", event, entry.key, "hooks", inner.key})
		}
	}
	for _, place := range places {
		var found handler
		if f.decode(&found, place...) && isOurCommand(found.Command+" "+strings.Join(found.Args, " "), h.agent) {
			ours = append(ours, place)
		} else {
			theirs = append(theirs, place)
		}
	}
	return ours, theirs
}

// isCurrent reports whether the event has exactly our entry. One that gained a matcher or the like is not it.
func (h jsonHooks) isCurrent(f *jsonFile, event string) bool {
	ours, _ := h.handlers(f, event)
	text, _ := marshal(h.entry(), "", "")
	wanted, err := parseJSON(text)
	var got, want any
	return len(ours) == 1 && err == nil && wanted.decode(&want) && f.decode(&got, ours[0][:3]...) && reflect.DeepEqual(got, want)
}

func (h jsonHooks) add(text string, u *undo) (string, error) {
	if isBlank(text) {
		u.Blank = new(text)
		text += "{}\n"
	}
	f, err := parseJSON(text)
	if err != nil {
		return "", err
	}
	// Only a container that was empty before any of our additions is the user's to keep.
	made := map[string]bool{}
	add := func(place []string, key string, value any) error {
		if v, name := f.at(place...), strings.Join(place, "/"); len(children(v)) == 0 && !made[name] {
			if u.Empty == nil {
				u.Empty = map[string]string{}
			}
			u.Empty[name] = f.padding(v)
		}
		made[strings.Join(append(slices.Clone(place), key), "/")] = true
		return f.add(place, key, value)
	}
	ensure := func(kind hujson.Kind, what string, empty any, place ...string) error {
		v := f.at(place...)
		if v == nil {
			return add(place[:len(place)-1], place[len(place)-1], empty)
		}
		if v.Value.Kind() != kind {
			return fmt.Errorf("has a %q on line %d that is not %s", place[len(place)-1], strings.Count(f.text[:v.StartOffset], "\n")+1, what)
		}
		return nil
	}

	if h.versioned && f.at("version") == nil {
		u.Header, u.HadHooks = true, len(children(f.at("hooks"))) > 0
		if err := add(nil, "version", 1); err != nil {
			return "", err
		}
	}
	if err := ensure('{', "an object", struct{}{}, "hooks"); err != nil {
		return "", err
	}
	for _, event := range h.events {
		if h.isCurrent(f, event) {
			continue
		}
		removed, err := h.removeHandlers(f, event)
		if removed {
			made["hooks/"+event] = true
		}
		if err == nil {
			err = ensure('[', "a list", []handler{}, "hooks", event)
		}
		if err == nil {
			err = add([]string{"hooks", event}, "", h.entry())
		}
		if err != nil {
			return "", err
		}
	}
	return f.text, nil
}

func (h jsonHooks) removeHandlers(f *jsonFile, event string) (removed bool, err error) {
	ours, _ := h.handlers(f, event)
	for _, place := range slices.Backward(ours) {
		if h.grouped && len(children(f.at(place[:4]...))) == 1 {
			place = place[:3]
		}
		if err := f.remove(place...); err != nil {
			return false, err
		}
	}
	return len(ours) > 0, nil
}

func (h jsonHooks) remove(text string, u *undo) (string, error) {
	// A file without our hook is none of our business, even if it does not parse.
	if !strings.Contains(text, "--home") && !strings.Contains(text, managedFlag) {
		return text, nil
	}
	f, err := parseJSON(text)
	if err != nil {
		return "", err
	}
	// tidy gives an emptied container its old padding back, or removes it if we made it.
	tidy := func(place ...string) error {
		v := f.at(place...)
		if len(children(v)) > 0 {
			return nil
		}
		if padding, ok := u.Empty[strings.Join(place, "/")]; ok {
			return f.setPadding(v, padding)
		}
		if len(place) == 0 || !isBlank(f.inside(v)) {
			return nil
		}
		return f.remove(place...)
	}
	for _, event := range slices.Backward(children(f.at("hooks"))) {
		removed, err := h.removeHandlers(f, event.key)
		if removed {
			err = tidy("hooks", event.key)
		}
		if err != nil {
			return "", err
		}
	}
	if f.text == text {
		return text, nil
	}
	// Hooks that the user added after ours may rely on the version that we wrote.
	unused := u.HadHooks || len(children(f.at("hooks"))) == 0
	err = tidy("hooks")
	if err == nil && unused && u.Header && f.at("version") != nil {
		err = f.remove("version")
	}
	if err == nil {
		err = tidy()
	}
	if u.Blank != nil && strings.Trim(f.text, decode.BOM+whitespace) == "{}" {
		return *u.Blank, err
	}
	return f.text, err
}

func isBlank(text string) bool {
	return strings.Trim(decode.TrimBOM(text), whitespace) == ""
}
