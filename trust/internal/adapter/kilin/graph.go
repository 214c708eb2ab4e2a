package kilin

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// node is one step of a workflow. One in a loop's body is named LOOP/ID.
type node struct {
	*parse.Value
	name string
	// waitsFor holds the edges that lead to it, and the approvals that are declared before it.
	waitsFor []string
}

// nodes returns the nodes of a graph and of the loops in it.
func nodes(graph *parse.Value, prefix string) []node {
	edges := map[string][]string{}
	for _, edge := range graph.Get("edges").Elements() {
		edges[edge.Get("to").Str()] = append(edges[edge.Get("to").Str()], string(edge.AppendJSON(nil, true)))
	}
	var found []node
	approvals, seen := "", map[string]int{}
	for _, value := range graph.Get("nodes").Elements() {
		id := value.Get("id").Str()
		next := node{value, prefix + id, []string{approvals}}
		// Kilin refuses a repeated id. Here it must not hide the first node.
		if seen[id]++; seen[id] > 1 {
			next.name += " " + strconv.Itoa(seen[id])
		} else {
			next.waitsFor = append(next.waitsFor, slices.Sorted(slices.Values(edges[id]))...)
		}
		if value.Get("kind").Str() == "approval" {
			approvals = adapter.ValueDigest(parse.NewList(approvals, id))
		}
		found = append(append(found, next), nodes(value.Get("body"), next.name+"/")...)
	}
	return found
}

// withoutProse returns a graph without its prompts and display name, and with its edges in order.
func withoutProse(graph *parse.Value) *parse.Value {
	fields := slices.Clone(graph.Members())
	for i, field := range fields {
		switch elements := slices.Clone(field.Value.Elements()); {
		case field.Key == "workflow":
			fields[i].Value = field.Value.Without("name")
		case field.Key == "body" && field.Value.Is(parse.Object):
			fields[i].Value = withoutProse(field.Value)
		case field.Key == "edges" && elements != nil:
			slices.SortFunc(elements, func(a, b *parse.Value) int { return slices.Compare(a.AppendJSON(nil, true), b.AppendJSON(nil, true)) })
			fields[i].Value = &parse.Value{Type: parse.List, List: elements}
		case field.Key == "nodes" && elements != nil:
			for j, element := range elements {
				if element.Get("kind").Str() == "agent" {
					elements[j] = element.Without("prompt")
				} else if element.Is(parse.Object) {
					elements[j] = withoutProse(element)
				}
			}
			fields[i].Value = &parse.Value{Type: parse.List, List: elements}
		}
	}
	return parse.NewObject(fields...)
}

// merge judges each workflow node by node. Fewer agents, less access and lower budgets are tighter.
func merge(user, project []adapter.Item) adapter.Settings {
	merged := adapter.Settings{}
	workflowOf := func(item adapter.Item) string { return path.Base(path.Dir(item.Path)) }
	var own []string
	for _, item := range user {
		if !slices.ContainsFunc(project, func(other adapter.Item) bool { return strings.EqualFold(workflowOf(other), workflowOf(item)) }) {
			own = append(own, fmt.Sprintf("your own workflow %q", workflowOf(item)))
		}
	}
	merged.Set("your workflows", policy.Guards{Members: own}, project...)
	for _, item := range project {
		// A setting that goes with its node or its workflow loosens nothing.
		set := func(name string, value policy.Value) {
			merged[item.ID+" "+name] = adapter.Setting{Value: value, Sources: []string{item.ID}, Like: "nothing"}
		}
		set("graph", policy.Opaque{Value: adapter.ValueDigest(item.Value.Without("nodes", "edges", "parameters"))})
		set("parameters", policy.Grants{Members: item.Value.Get("parameters").Strings()})
		var approvals []string
		for _, node := range nodes(item.Value, "") {
			if node.Get("kind").Str() == "approval" {
				approvals = append(approvals, fmt.Sprintf("the approval %q", node.name))
			}
			for name, value := range node.settings() {
				set(fmt.Sprintf("node %q %s", node.name, name), value)
			}
		}
		set("approvals", policy.Guards{Members: approvals})
	}
	return merged
}

// settings gives what has a tighter direction, and the rest of the node as one value.
// The defaults are the loosest values, since a new node is looser whatever they are.
func (n node) settings() map[string]policy.Value {
	// A node without a timeout gets the run's, which is 30 minutes unless the user gives another.
	const usualTimeout, maxTimeout, maxRepeats = 1_800_000, 86_400_000, 5
	number := func(value *parse.Value, unset float64) float64 {
		if parsed, err := strconv.ParseFloat(value.Str(), 64); err == nil && value.Is(parse.Number) {
			return parsed
		}
		return unset
	}
	retry := n.Get("retry")
	attempts, retryOn := number(retry.Get("maxAttempts"), 1), retry.Get("on").Strings()
	// With no policy of its own, a read-only node gets a second attempt when its output is invalid.
	if retry == nil && n.Get("access").Str() == "read_only" && n.Get("output") != nil {
		attempts, retryOn = 2, []string{"NODE_OUTPUT_INVALID"}
	}
	rest := parse.NewObject(
		parse.Field{Key: "node", Value: n.Without("access", "timeoutMs", "retry", "maxIterations", "body")},
		parse.Field{Key: "waitsFor", Value: parse.NewList(n.waitsFor...)})
	settings := map[string]policy.Value{"definition": policy.Opaque{Value: adapter.ValueDigest(rest)}}
	switch n.Get("kind").Str() {
	case "approval":
	case "loop":
		settings["maxIterations"] = policy.Bound{Value: number(n.Get("maxIterations"), maxRepeats), Default: maxRepeats}
	default:
		settings["access"] = policy.Rank{Value: n.Get("access").Str(), Default: "workspace_write", Chains: [][]string{{"read_only", "workspace_write"}}}
		settings["timeoutMs"] = policy.Bound{Value: number(n.Get("timeoutMs"), usualTimeout), Default: maxTimeout}
		settings["maxAttempts"] = policy.Bound{Value: attempts, Default: maxRepeats}
		settings["retry"] = policy.Grants{Members: retryOn, All: retry != nil && retry.Get("on") == nil, AllIfUnset: true}
	}
	return settings
}

// validate finds the first departure from Kilin's closed format that bears on what a workflow does.
func validate(root *parse.Value, name string) *parse.Error {
	isName := len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" && !slices.Contains(strings.Split(name, "-"), "")
	switch {
	case !adapter.Whole(1, 1)(root.Get("schemaVersion")):
		return &parse.Error{Cause: "does not have schemaVersion 1"}
	case !isName || root.Get("workflow", "id").Str() != name:
		return &parse.Error{Cause: "needs its folder's name, in lower-case letters, digits and hyphens, as its workflow.id"}
	case len(root.Get("nodes").Elements()) == 0 || len(root.Get("nodes").Elements()) > 128:
		return &parse.Error{Cause: "does not have 1 to 128 nodes"}
	}
	var fault *parse.Error
	closed := func(object *parse.Value, known string) {
		if others := object.Without(strings.Fields(known)...).Members(); fault == nil && len(others) > 0 {
			fault = &parse.Error{Line: others[0].Line, Cause: fmt.Sprintf("has the unknown field %q", adapter.Brief(others[0].Key))}
		}
	}
	closed(root, "schemaVersion workflow parameters nodes edges")
	closed(root.Get("workflow"), "id name")
	edges := root.Get("edges").Elements()
	for _, node := range nodes(root, "") {
		switch kind := node.Get("kind").Str(); {
		case kind == "approval":
			closed(node.Value, "id kind question join")
		case kind == "loop":
			closed(node.Value, "id kind maxIterations body decision feedback result")
			closed(node.Get("body"), "nodes edges")
			edges = append(slices.Clip(edges), node.Get("body", "edges").Elements()...)
		case kind == "agent" && !node.Get("prompt").Is(parse.String):
			return &parse.Error{Line: node.Line, Cause: fmt.Sprintf("has a node %q with no prompt", adapter.Brief(node.name))}
		case kind == "agent" && adapter.OneOf("codex claude-code opencode")(node.Get("runtime")) && adapter.OneOf("read_only workspace_write")(node.Get("access")):
			closed(node.Value, "id kind runtime access prompt timeoutMs model output retry join workspace parameters")
			closed(node.Get("output"), "type path choices schema")
			closed(node.Get("retry"), "maxAttempts initialBackoffMs maxBackoffMs on safeToRepeat")
		default:
			return &parse.Error{Line: node.Line, Cause: fmt.Sprintf("has a node %q of an unknown kind, runtime or access", adapter.Brief(node.name))}
		}
	}
	for _, edge := range edges {
		closed(edge, "from to input when")
	}
	return fault
}
