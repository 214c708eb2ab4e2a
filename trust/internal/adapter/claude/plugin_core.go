package claude

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
)

var (
	// proseFolders hold the parts of a plugin that become items of their own, with every file in them.
	proseFolders = []string{"skills", "commands", "agents", "output-styles"}
	// runsUnitemised are the parts that run code and have no item of their own.
	runsUnitemised = []string{"bin", "workflows", "monitors", "settings.json"}
	// neverLoaded is what no agent loads from a plugin, unless one of its parts does.
	neverLoaded = []string{"src", "lib", "dist", "build", "scripts", "test", "tests", "__tests__", "docs", "examples", "assets",
		"README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "LICENSE.md", "tsconfig.json"}
	// displayFields of a plugin or a catalogue are only shown to people.
	displayFields = []string{"version", "description", "displayName", "author", "owner", "homepage", "repository", "license",
		"keywords", "category", "tags"}
)

// namesOnlyParts reports whether all that a manifest makes the agent load is an item of its own.
func namesOnlyParts(manifest *parse.Value) bool {
	return manifest.Is(parse.Object) && !slices.ContainsFunc(manifest.Members(), func(field parse.Field) bool {
		switch field.Key {
		case "name", "$schema", "source", "strict", "logo":
			return false
		case "mcpServers":
			return !adapter.MapOf(adapter.IsObject)(field.Value)
		case "hooks":
			// A catalogue's entry has a source, and its hooks get no items.
			return !adapter.MapOf(adapter.IsList)(field.Value) || manifest.Get("source") != nil
		case "skills", "commands", "agents":
			return !adapter.IsString(field.Value) || path.Clean(field.Value.Text) != field.Key
		}
		return !slices.Contains(displayFields, field.Key)
	}) && (manifest.Get("source") == nil || manifest.Get("mcpServers") == nil)
}

// pluginCore says what each file adds to the Core of a plugin, given the items of its parts. It is nil if the plugin
// must be judged whole.
func pluginCore(s *adapter.Scan, folder adapter.File, whole adapter.Item, parts []adapter.Item, manifests []*parse.Value) func(reach.Cover) string {
	if slices.ContainsFunc(manifests, func(manifest *parse.Value) bool { return !namesOnlyParts(manifest) }) {
		return nil
	}
	prefix := strings.TrimPrefix(s.Name(folder.Path)+"/", "./")
	within := func(cover reach.Cover) (name, top string) {
		if name, ok := strings.CutPrefix(cover.Path, prefix); ok {
			top, _, _ = strings.Cut(name, "/")
			return name, top
		}
		return "", ""
	}
	open, judged, named := false, map[string]bool{}, map[string]bool{}
	for _, part := range parts {
		open = open || part.Kind == adapter.Code && part.Reach != adapter.Covered && !startsOnlyAPackage(part)
		for _, cover := range part.Covers {
			judged[cover.Path] = judged[cover.Path] || cover.File != nil
		}
	}
	for _, cover := range whole.Covers {
		switch name, top := within(cover); {
		case cover.File == nil || cover.Sum == reach.Absent:
		case slices.Contains(runsUnitemised, top):
			return nil
		case slices.Contains(proseFolders, top):
			// Text can tell the model to run any of the plugin's files.
			toRoot := strings.Repeat("../", min(2, strings.Count(name, "/")))
			open = open || bytes.Contains(cover.File.Data, []byte("PLUGIN_ROOT")) || bytes.Contains(cover.File.Data, []byte(toRoot))
			for _, folder := range neverLoaded {
				named[folder] = named[folder] || bytes.Contains(cover.File.Data, []byte(folder+"/"))
			}
		}
	}
	return func(cover reach.Cover) string {
		name, top := within(cover)
		switch {
		case slices.Contains(proseFolders, top) && judged[cover.Path]:
			return ""
		case wordlist.In(name, pluginManifests) || path.Base(name) == "marketplace.json":
			return sumOf(s, cover, withoutItems)
		case open:
			return cover.Sum
		case name == "package.json" || name == "package-lock.json":
			return sumOf(s, cover, packageSources)
		case slices.Contains(neverLoaded, top) && !named[top]:
			return ""
		}
		return cover.Sum
	}
}

// startsOnlyAPackage reports whether a part is a server that starts a published package and tells it nothing. That runs
// in the project, as any server does, and has no way to the plugin's folder.
func startsOnlyAPackage(part adapter.Item) bool {
	return part.Role == adapter.RoleServer && len(part.Launches) == 1 && part.Launches[0].Key() != "" &&
		len(part.Command) > 0 && part.Command[0] == part.Launches[0].Launcher && len(part.Launches[0].Args) == 0 &&
		part.Value.Without("type", "command", "args").IsEmpty() && !strings.Contains(part.Value.String(), "$")
}

// catalogueCore lets a catalogue's display text and versions change.
func catalogueCore(s *adapter.Scan) func(reach.Cover) string {
	return func(cover reach.Cover) string {
		if path.Base(cover.Path) == "marketplace.json" {
			return sumOf(s, cover, withoutDisplay)
		}
		return cover.Sum
	}
}

// sumOf hashes the part of a JSON file that counts. A file that some agent might read otherwise counts whole.
func sumOf(s *adapter.Scan, cover reach.Cover, counts func(*parse.Value) *parse.Value) string {
	if cover.File == nil || cover.File.Data == nil || len(cover.File.Links) > 0 {
		return cover.Sum
	}
	document, err := s.Decode(adapter.File{File: cover.File}, adapter.JSON)
	if err != nil || !document.Root.Is(parse.Object) {
		return cover.Sum
	}
	if _, odd := document.First(parse.Comment | parse.TrailingComma | parse.DuplicateKey | parse.UTF16); odd {
		return cover.Sum
	}
	return adapter.ValueDigest(counts(document.Root))
}

// withoutDisplay keeps the shape of each display field, since a wrong one makes the agent skip the plugin and its guards.
func withoutDisplay(manifest *parse.Value) *parse.Value {
	if !manifest.Is(parse.Object) {
		return manifest
	}
	kept := manifest.Without()
	for i, field := range kept.Fields {
		switch {
		case slices.Contains(displayFields, field.Key) && field.Value.Is(parse.String) && field.Key != "homepage":
			kept.Fields[i].Value = parse.NewString("")
		case slices.Contains(displayFields, field.Key) && adapter.IsStrings(field.Value):
			kept.Fields[i].Value = parse.NewList()
		case field.Key == "metadata":
			kept.Fields[i].Value = withoutDisplay(field.Value)
		case field.Key == "plugins" && field.Value.Is(parse.List):
			kept.Fields[i].Value = parse.NewList()
			for _, listed := range field.Value.List {
				// For a plugin from elsewhere, a new version is what makes the agent download it again.
				if listed.Get("source").Is(parse.String) {
					listed = withoutDisplay(listed)
				}
				kept.Fields[i].Value.List = append(kept.Fields[i].Value.List, listed)
			}
		}
	}
	return kept
}

// withoutItems also leaves out a manifest's servers, which are items of their own.
func withoutItems(manifest *parse.Value) *parse.Value {
	if adapter.MapOf(adapter.IsObject)(manifest.Get("mcpServers")) && manifest.Get("hooks") == nil {
		manifest = manifest.Without("mcpServers")
	}
	return withoutDisplay(manifest)
}

// packageSources lists where a package.json or its lock file gets packages from, other than by version, and its
// install scripts. Claude Code installs a plugin's dependencies without scripts, but npm may still build one from git.
func packageSources(document *parse.Value) *parse.Value {
	var sources []string
	var visit func(key string, value *parse.Value, isSpec bool)
	visit = func(key string, value *parse.Value, isSpec bool) {
		isSpec = isSpec || strings.HasSuffix(strings.ToLower(key), "dependencies") ||
			slices.Contains([]string{"overrides", "resolutions", "workspaces", "packageManager", "resolved", "version"}, key)
		for _, field := range value.Members() {
			// A downloaded package's own workspaces are not installed.
			if field.Key != "funding" && (field.Key != "workspaces" || !isDownloaded(key, value)) {
				visit(field.Key, field.Value, isSpec)
			}
		}
		for _, element := range value.Elements() {
			visit(key, element, isSpec)
		}
		text := value.Str()
		if host := registryOf(text); host != "" && key == "resolved" {
			sources = append(sources, host)
		} else if value.Is(parse.String) && wordlist.In(key, "preinstall install postinstall prepare") {
			sources = append(sources, key+": "+text)
		} else if isSpec && (!isByVersion(text) || key == "workspaces") {
			sources = append(sources, cmp.Or(text, key))
		}
	}
	visit("", document, false)
	slices.Sort(sources)
	return parse.NewList(slices.Compact(sources)...)
}

// registryOf returns the host of an address that has the form of a registry's tarball, or "".
func registryOf(address string) string {
	rest, ok := strings.CutPrefix(address, "https://")
	if !ok || !strings.HasSuffix(rest, ".tgz") || !strings.Contains(rest, "/-/") {
		return ""
	}
	host, _, _ := strings.Cut(rest, "/")
	return host
}

// isDownloaded reports whether an entry of a lock file is a package from a registry, and not a folder of the project.
func isDownloaded(key string, entry *parse.Value) bool {
	return strings.HasPrefix(key, "node_modules/") && !strings.Contains(key, "..") && entry.Get("link") == nil &&
		registryOf(entry.Get("resolved").Str()) != ""
}

// isByVersion reports whether a dependency is asked for by a version or a tag, perhaps under another name as in
// npm:name@^1.
func isByVersion(spec string) bool {
	if alias, ok := strings.CutPrefix(spec, "npm:"); ok {
		name, version, _ := strings.Cut(strings.TrimPrefix(alias, "@"), "@")
		if strings.HasPrefix(alias, "@") {
			name = strings.Replace(name, "/", "", 1)
		}
		return wordlist.IsPlain(name, "._-") && isByVersion(name) && !strings.HasPrefix(version, "npm:") && isByVersion(version)
	}
	// npm takes an archive's name for a file of the project.
	isArchive := strings.Contains(strings.ToLower(spec), ".tgz") || strings.Contains(strings.ToLower(spec), ".tar")
	return !strings.ContainsAny(spec, `:/@\`) && !strings.HasPrefix(spec, ".") && !isArchive
}
