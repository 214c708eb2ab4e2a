package ui

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/trust"
)

// The parts of CycloneDX 1.6 that an inventory needs. Its library would link an XML encoder into every hook's start.
type (
	bom struct {
		Format       string        `json:"bomFormat"`
		SpecVersion  string        `json:"specVersion"`
		Version      int           `json:"version"`
		Metadata     bomMetadata   `json:"metadata"`
		Components   []component   `json:"components"`
		Dependencies []dependency  `json:"dependencies"`
		Compositions []composition `json:"compositions,omitempty"`
	}
	bomMetadata struct {
		Timestamp string `json:"timestamp"`
		Tools     struct {
			Components []component `json:"components"`
		} `json:"tools"`
	}
	component struct {
		Type       string     `json:"type"`
		Ref        string     `json:"bom-ref,omitempty"`
		Name       string     `json:"name"`
		Version    string     `json:"version,omitempty"`
		PURL       string     `json:"purl,omitempty"`
		Properties []property `json:"properties,omitempty"`
	}
	property struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	dependency struct {
		Ref       string   `json:"ref"`
		DependsOn []string `json:"dependsOn"`
	}
	composition struct {
		Aggregate string `json:"aggregate"`
	}
)

// CycloneDX returns an inventory as a bill of materials, to be printed as JSON. An extension depends on its package and
// on all of that package's tree, since a pin does not record which member needs which.
func CycloneDX(extensions []trust.Extension, toolVersion string, whole bool) any {
	b := bom{Format: "CycloneDX", SpecVersion: "1.6", Version: 1, Components: []component{}, Dependencies: []dependency{}}
	b.Metadata.Timestamp = time.Now().UTC().Format(time.RFC3339)
	b.Metadata.Tools.Components = []component{{Type: "application", Name: "trust", Version: toolVersion}}
	if !whole {
		b.Compositions = []composition{{"incomplete"}}
	}
	var packages []string
	for _, e := range extensions {
		c := extensionComponent(e)
		b.Components = append(b.Components, c)
		// No entry means that the dependencies are unknown, where an empty one would mean that there are none.
		if e.Package != "" {
			uses := append([]string{e.Package}, e.Dependencies...)
			b.Dependencies, packages = append(b.Dependencies, dependency{c.Ref, uses}), append(packages, uses...)
		}
	}
	slices.Sort(packages)
	for _, purl := range slices.Compact(packages) {
		b.Components = append(b.Components, packageComponent(purl))
	}
	return b
}

func extensionComponent(e trust.Extension) component {
	const longestVersion = 1024
	ref := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", e.Scope, e.Folder, e.Item, e.Package))
	c := component{Type: "application", Ref: fmt.Sprintf("extension-%x", ref[:12]), Name: e.Name}
	c.Version = strings.ToValidUTF8(e.Version[:min(len(e.Version), longestVersion)], "")
	add := func(name, value string) {
		if value != "" {
			c.Properties = append(c.Properties, property{"trust:" + name, value})
		}
	}
	for _, agent := range e.Agents {
		add("agent", agent)
	}
	for _, fact := range [][2]string{
		{"scope", e.Scope}, {"folder", e.Folder}, {"kind", e.Kind}, {"item", e.Item}, {"digest", e.Digest}, {"status", string(e.Status)},
		{"url", e.URL}, {"pin", e.Pin}, {"confinement", string(e.Confinement)}, {"advisories", e.Advisories},
	} {
		add(fact[0], fact[1])
	}
	if !e.Published.IsZero() {
		add("published", e.Published.UTC().Format(time.RFC3339))
	}
	return c
}

func packageComponent(purl string) component {
	c := component{Type: "library", Ref: purl, PURL: purl}
	ecosystem, name, _ := strings.Cut(packageName(purl), "/")
	if c.Name = name; ecosystem == "oci" || ecosystem == "docker" {
		c.Type = "container"
	}
	withVersion, _, _ := strings.Cut(purl, "?")
	_, version, _ := strings.Cut(withVersion, "@")
	c.Version, _ = url.PathUnescape(version)
	return c
}
