package hook

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
)

// defaultTimeout is below the 10 seconds that hand-written hook entries usually allow.
const defaultTimeout = 8 * time.Second

type flags struct {
	dirs    userdir.Dirs
	env     []string
	timeout time.Duration
}

// Flags returns the hook's flags, for its help text.
func Flags() *pflag.FlagSet { return new(flags).set() }

func (f *flags) set() *pflag.FlagSet {
	set := pflag.NewFlagSet("hook", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.StringVar(&f.dirs.Home, "home", "", "your home `folder`; with it, the environment is ignored")
	set.StringVar(&f.dirs.ConfigHome, "config-home", "", "the `folder` to use as XDG_CONFIG_HOME")
	set.StringVar(&f.dirs.StateHome, "state-home", "", "the `folder` to use as XDG_STATE_HOME")
	set.StringVar(&f.dirs.DataHome, "data-home", "", "the `folder` to use as XDG_DATA_HOME")
	set.StringArrayVar(&f.env, "env", nil, "a variable that locates your own agent config, as `NAME=VALUE`")
	set.Bool("managed", false, "marks the hook of a system install, which takes each user's folders from the environment")
	set.DurationVar(&f.timeout, "timeout", defaultTimeout, "block when there is no decision within this `time`")
	return set
}

type folderFlag struct {
	name, variable string
	value          *string
	usual          string
}

func folderFlags(dirs *userdir.Dirs) []folderFlag {
	usual := userdir.Below(dirs.Home)
	return []folderFlag{
		{"--home", "HOME", &dirs.Home, ""},
		{"--config-home", "XDG_CONFIG_HOME", &dirs.ConfigHome, usual.ConfigHome},
		{"--state-home", "XDG_STATE_HOME", &dirs.StateHome, usual.StateHome},
		{"--data-home", "XDG_DATA_HOME", &dirs.DataHome, usual.DataHome},
	}
}

// Args returns the arguments of an installed hook, which fix the user's folders as they are now.
func Args(agent string, dirs userdir.Dirs, getenv func(string) string, timeout time.Duration) []string {
	args := []string{"hook", agent}
	for _, flag := range folderFlags(&dirs) {
		if *flag.value != flag.usual {
			args = append(args, flag.name, *flag.value)
		}
	}
	for _, name := range agents.Named(agents.Builtin(), agent).Variables {
		if value := getenv(name); filepath.IsAbs(value) {
			args = append(args, "--env", name+"="+value)
		}
	}
	return append(args, "--timeout", timeout.String())
}

// pin replaces this process's environment, which a repository can set, with what the flags say.
func (f *flags) pin() (userdir.Dirs, error) {
	if f.dirs.Home == "" {
		return f.dirs, errors.New("--config-home, --state-home, --data-home and --env need --home")
	}
	f.dirs.SystemRoot = userdir.Below(f.dirs.Home).SystemRoot
	env := f.env
	for _, flag := range folderFlags(&f.dirs) {
		if *flag.value == "" {
			*flag.value = flag.usual
		}
		if !filepath.IsAbs(*flag.value) {
			return f.dirs, fmt.Errorf("%s %q is not an absolute path", flag.name, *flag.value)
		}
		*flag.value = filepath.Clean(*flag.value)
		env = append(env, flag.variable+"="+*flag.value)
	}
	os.Clearenv()
	for _, entry := range env {
		name, value, ok := strings.Cut(entry, "=")
		if !ok || os.Setenv(name, value) != nil {
			return f.dirs, fmt.Errorf("--env %q is not NAME=VALUE", entry)
		}
	}
	return f.dirs, nil
}
