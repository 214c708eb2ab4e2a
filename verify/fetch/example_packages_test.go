package fetch_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/dev/testregistry"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/fetch"
)

// Pin a workspace's packages in trust.lock, as `trust lock` does.
func ExampleClient_lock() {
	dir, done := exampleWorkspace()
	defer done()

	result, err := trust.Lock(context.Background(), dir, trust.LockOptions{Fetcher: fetch.Client{}})
	if err != nil {
		log.Fatal(err)
	}
	for _, pin := range result.Pins {
		fmt.Println(pin.Status, pin.Name, pin.Version)
	}
	// Output: added example.com/docs@latest v1.2.0
}

// Review a package launch, approve it with the pin that was shown, and install and verify that pin.
func ExampleClient_approve() {
	dir, done := exampleWorkspace()
	defer done()
	ctx := context.Background()

	report, err := trust.Check(ctx, dir, trust.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if report, err = report.Resolve(ctx, fetch.Client{}, trust.ResolveOptions{}); err != nil {
		log.Fatal(err)
	}
	// Show the items to the user here, and go on only if they agree.
	fmt.Println(report.Decision, report.Items[0].Title)

	if report, err = trust.Approve(ctx, dir, trust.Approval{Digest: report.Digest, Reviewed: report}); err != nil {
		log.Fatal(err)
	}
	if err := report.Install(ctx, fetch.Client{}); err != nil {
		log.Fatal(err)
	}
	results, err := trust.Verify(ctx, dir, trust.VerifyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Decision, results[0].Status, results[0].Detail)
	// Output:
	// review MCP server "docs"
	// allow verified example.com/docs v1.2.0
}

// exampleWorkspace makes a project that launches one package, a registry on loopback that has it, and a home folder.
func exampleWorkspace() (dir string, done func()) {
	registry := testregistry.Start()
	registry.Module("example.com/docs", "v1.2.0", map[string]string{
		"go.mod": "module example.com/docs\n", "main.go": "package main\n\nfunc main() {}\n",
	})
	base, err := os.MkdirTemp("", "example")
	cache, cacheErr := os.UserCacheDir()
	dir, home := filepath.Join(base, "project"), filepath.Join(base, "home")
	const config = `{"mcpServers": {"docs": {"command": "go", "args": ["run", "example.com/docs@latest"]}}}`
	if err := errors.Join(err, cacheErr, os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, ".mcp.json"), []byte(config), 0o600)); err != nil {
		log.Fatal(err)
	}
	saved := os.Environ()
	set := func(entries []string) {
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry, "=")
			_ = os.Setenv(name, value)
		}
	}
	set(append(registry.Env(), "HOME="+home, "USERPROFILE="+home, "XDG_CONFIG_HOME=", "XDG_STATE_HOME=", "XDG_DATA_HOME=",
		"GOMODCACHE="+filepath.Join(home, "modules"), "GOCACHE="+cmp.Or(os.Getenv("GOCACHE"), filepath.Join(cache, "go-build"))))
	return dir, func() {
		os.Clearenv()
		set(saved)
		registry.Close()
		_ = os.RemoveAll(base)
	}
}
