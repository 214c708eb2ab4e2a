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
