package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The gate runs before every tool call, and linking these would triple its start-up time.
func TestTheGateLinksNoNetworkOrSigstoreCode(t *testing.T) {
	heavy := func(command string) []string {
		output, err := exec.Command("go", "list", "-deps", command).Output()
		if err != nil {
			t.Fatal(err)
		}
		return slices.DeleteFunc(strings.Fields(string(output)), func(path string) bool {
			return path != "net/http" && path != "crypto/tls" && !strings.Contains(path, "sigstore") && !strings.Contains(path, "containerregistry")
		})
	}
	if found := heavy("."); len(found) > 0 {
		t.Errorf("trust links %v", found)
	}
	if !slices.Contains(heavy("../trust-supply"), "net/http") {
		t.Error("the control failed: the companion does link net/http")
	}
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/trustgate/trustgate/"
	layers := []string{"cmd", "watch", "trust", "verify", "lockfile", "internal"}
	layerOf := func(path string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		return slices.Index(layers, top)
	}
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	downwards := 0
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		from := paths[0]
		// Examples and development tools use the module as any program would.
		if strings.HasPrefix(from, module+"docs/") || strings.HasPrefix(from, module+"internal/dev/") {
			continue
		}
		if layerOf(from) < 0 {
			t.Errorf("%s is in none of the folders %v", from, layers)
		}
		for _, to := range paths[1:] {
			switch {
			case !strings.HasPrefix(to, module):
			case layerOf(to) < layerOf(from):
				t.Errorf("%s imports %s, which is above it", from, to)
			case layerOf(to) > layerOf(from):
				downwards++
			}
		}
	}
	if downwards == 0 {
		t.Error("the control failed: no package imports one below it")
	}
}
