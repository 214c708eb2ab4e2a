package vscode

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// devContainers adds what a dev container starts, and what opens this machine to it. Its image is left out:
// that is built only when the user picks the container, and changes with everyday work.
func devContainers(s *adapter.Scan, project adapter.File) {
	for _, file := range s.Below(project, ".devcontainer.json", ".devcontainer/devcontainer.json", ".devcontainer/*/devcontainer.json") {
		if doc, ok := open(s, file.Doubted(adapter.Sometimes), project.Path); ok {
			doc.Vars["localWorkspaceFolder"], doc.Vars["containerWorkspaceFolder"] = project.Path, project.Path
			s.Apply(doc.Top(devContainer))
		}
	}
}

var devContainer = &adapter.Table{Name: "dev container", Keys: func() []adapter.Key {
	return []adapter.Key{
		adapter.Custom("initializeCommand onCreateCommand updateContentCommand postCreateCommand postStartCommand postAttachCommand", nil, lifecycle),
		adapter.Custom("customizations.vscode.mcp.servers.*", nil, (*adapter.Scan).Server),
		adapter.Custom("customizations.vscode.mcp.inputs", adapter.IsList, inputs),
		adapter.Custom("customizations.vscode.settings settings", adapter.IsObject, func(s *adapter.Scan, entry adapter.Entry) {
			applySettings(s, entry.Doc, entry.Value)
		}),
		adapter.Custom("mounts workspaceMount runArgs privileged capAdd securityOpt appPort build.options", nil, func(s *adapter.Scan, entry adapter.Entry) {
			if !entry.Value.IsFalse() && !entry.Value.IsEmpty() {
				addToContainer(s, entry, entry.Item(adapter.Permission))
			}
		}),
		adapter.Custom("containerEnv.* remoteEnv.*", nil, func(s *adapter.Scan, entry adapter.Entry) { addToContainer(s, entry, s.VariableItem(entry)) }),
		adapter.Custom("features", adapter.IsObject, features),
		adapter.Custom("dockerComposeFile", nil, func(s *adapter.Scan, entry adapter.Entry) {
			follower := s.Follow(entry.File, entry.Vars)
			for _, path := range entry.Value.Strings() {
				follower.File(filepath.Join(filepath.Dir(entry.Path), path))
			}
			addToContainer(s, entry, entry.Item(adapter.Code).Reaches(follower))
		}),
		adapter.Custom(`name image dockerFile context build.* service runServices workspaceFolder shutdownAction overrideCommand init waitFor
			forwardPorts portsAttributes otherPortsAttributes remoteUser containerUser updateRemoteUserUID userEnvProbe hostRequirements
			overrideFeatureInstallOrder secrets extensions customizations.* customizations.vscode.extensions customizations.vscode.devPort`,
			nil, func(s *adapter.Scan, entry adapter.Entry) {
				if entry.Value.ContainsText(func(text string) bool {
					return strings.Contains(text, "${localEnv:") || strings.Contains(text, "${env:")
				}) {
					addToContainer(s, entry, entry.Item(adapter.Redirect))
				}
			}),
	}
}}

func addToContainer(s *adapter.Scan, entry adapter.Entry, item adapter.Item) {
	if item.Title == "" {
		item.Title = adapter.KeyName(entry.Key)
	}
	item.Title = "dev container's " + item.Title
	s.Add(entry.File, item)
}

// lifecycle adds a command line, a list of arguments, or an object of several of those.
func lifecycle(s *adapter.Scan, entry adapter.Entry) {
	commands := []adapter.Entry{entry}
	if entry.Value.Is(parse.Object) {
		commands = entry.Children()
	}
	for _, command := range commands {
		if command.Value.String() == "" || command.Value.IsEmpty() {
			continue
		}
		item := s.CommandItem(command, command.Value)
		if entry.Name() == "initializeCommand" {
			item.Notes = append(item.Notes, "runs on this machine, not in the container")
		}
		addToContainer(s, command, item)
	}
}

// features can ask for mounts and privileges of their own. Those in the repository are covered.
func features(s *adapter.Scan, entry adapter.Entry) {
	item, follower := entry.Item(adapter.Code), s.Follow(entry.File, entry.Vars)
	for _, name := range entry.Value.Keys() {
		if strings.HasPrefix(name, ".") {
			follower.Tree(filepath.Join(filepath.Dir(entry.Path), name))
		}
	}
	if item.Summary = "install " + adapter.Brief(strings.Join(entry.Value.Keys(), ", ")); !entry.Value.IsEmpty() {
		addToContainer(s, entry, item.Reaches(follower))
	}
}
