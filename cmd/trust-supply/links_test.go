package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTrustLinksNoNetworkCode(t *testing.T) {
	heavy := []string{"net/http", "crypto/tls", "github.com/sigstore/", "github.com/google/go-containerregistry", "github.com/Masterminds/semver"}
	for program, want := range map[string]bool{"../trust": false, ".": true} {
		out, err := exec.Command("go", "list", "-deps", program).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, prefix := range heavy {
			if got := strings.Contains(string(out), "\n"+prefix); got != want {
				t.Errorf("%s links %s: %v", program, prefix, got)
			}
		}
	}
}
