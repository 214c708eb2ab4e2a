package run

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// lookPath finds the program that name stands for. It passes over our own shims, and over whatever PATH
// would find in the workspaces at roots: a repository must not get to supply the agent. A name with a
// folder in it is the user's own choice, and is taken as it is.
func lookPath(name string, roots ...string) (string, error) {
	if filepath.Base(name) != name {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", fault.New(fault.Usage, "cannot run %s: %v; check the path", name, statefile.Cause(err))
		}
		if !isShim(path) {
			return filepath.Abs(path)
		}
		name = filepath.Base(name)
	}
	passedOver := ""
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		absolute, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		path, err := exec.LookPath(absolute)
		if err != nil || isShim(path) {
			continue
		}
		// The folder counts and not a link's target: `npm link` is the user's doing.
		folder := filepath.Dir(path)
		inside := func(root string) bool {
			return userdir.Within(root, folder) || userdir.Within(root, userdir.Canonical(folder))
		}
		if filepath.IsAbs(dir) && !slices.ContainsFunc(roots, inside) {
			return path, nil
		}
		passedOver = path
	}
	if passedOver != "" {
		return "", fault.New(fault.Usage, "PATH finds %s only at %s, which the repository could supply; install it elsewhere, or give that path in full", name, passedOver)
	}
	return "", fault.New(fault.Usage, "%s is not on PATH; install it, or give its path in full", name)
}

func isShim(path string) bool {
	file, _, err := statefile.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 512))
	return bytes.Contains(head, []byte(safeenv.ShimMarker))
}

// withVariables returns env with each NAME=value in place of any earlier value.
func withVariables(env []string, assignments ...string) []string {
	env = slices.Clone(env)
	for _, assignment := range assignments {
		name, _, _ := strings.Cut(assignment, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		env = append(env, assignment)
	}
	return env
}
