//go:build amd64 || arm64

package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	// oldestABI is the first version of Landlock that limits TCP, and scopedABI the first that limits signals.
	// The filter covers what later ones add.
	oldestABI = 4
	scopedABI = 6
)

// Support says what this machine confines with, or why it cannot.
func Support() (string, error) {
	abi, err := supportedABI()
	return fmt.Sprintf("Landlock ABI %d and seccomp", abi), err
}

func supportedABI() (int, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0, fmt.Errorf("this kernel or container does not offer Landlock (%w); confinement needs it, on Linux 6.7 or later", err)
	}
	if abi < oldestABI {
		return 0, fmt.Errorf("this kernel has Landlock ABI %d; confinement needs ABI %d, from Linux 6.7", abi, oldestABI)
	}
	action := uint32(unix.SECCOMP_RET_USER_NOTIF)
	if _, err := seccomp(unix.SECCOMP_GET_ACTION_AVAIL, 0, &action); err != nil {
		return 0, fmt.Errorf("this kernel or container does not offer seccomp notifications (%w), which confinement needs", err)
	}
	return abi, nil
}

// SystemPaths are what every confined program may read. Landlock hides the environment, memory and open files of
// other processes in /proc, but not their command lines.
func SystemPaths() []string {
	paths := []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store", "/proc", "/sys/devices/system/cpu",
		"/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage", "/dev/random", "/dev/urandom", "/etc/resolv.conf",
	}
	for i, path := range paths {
		paths[i], _ = filepath.EvalSymlinks(path)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// publicParts returns a folder or, if something in it is not for all to read, its other parts.
func publicParts(dir string) (parts []string, whole bool) {
	entries, _ := os.ReadDir(dir)
	whole = true
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := entry.Info(); {
		case err != nil || info.Mode()&0o004 == 0:
			whole = false
		case entry.IsDir():
			inner, isWhole := publicParts(path)
			parts, whole = append(parts, inner...), whole && isWhole
		default:
			parts = append(parts, path)
		}
	}
	if whole {
		return []string{dir}, true
	}
	return parts, false
}

// ruleset returns the Landlock rules of a policy.
func ruleset(policy Policy) (*os.File, error) {
	config := map[int]landlock.Config{4: landlock.V4, 5: landlock.V5, 6: landlock.V6}[min(policy.abi, scopedABI)]
	if policy.AnyHost {
		config.HandledAccessNet = 0
	}
	read := slices.Concat(SystemPaths(), policy.Read)
	if i := slices.Index(read, "/etc"); i >= 0 && os.Geteuid() == 0 {
		// Root owns the password file and the machine's keys.
		parts, _ := publicParts("/etc")
		read = slices.Replace(read, i, i+1, parts...)
	}
	var rules []landlock.Rule
	for i, path := range slices.Concat(read, policy.Write, []string{"/dev/null", "/dev/zero", "/dev/full"}) {
		// A program that may write a folder could swap a granted part of it for a link.
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
			continue
		}
		if errors.Is(err, unix.ELOOP) {
			return nil, fmt.Errorf("%s now leads through a link; grant the place that it leads to", path)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		defer unix.Close(fd)
		var info unix.Stat_t
		if err := unix.Fstat(fd, &info); err != nil {
			return nil, err
		}
		opened := ownFile(fd)
		switch isFolder, writes := info.Mode&unix.S_IFMT == unix.S_IFDIR, i >= len(read); {
		case isFolder && writes:
			rules = append(rules, landlock.RWDirs(opened).WithRefer())
		case isFolder:
			rules = append(rules, landlock.RODirs(opened))
		case writes:
			rules = append(rules, landlock.RWFiles(opened))
		default:
			rules = append(rules, landlock.ROFiles(opened))
		}
	}
	fd, _, err := config.NewRulesetFD(rules...)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "ruleset"), nil
}

// ownFile names an open file of this process.
func ownFile(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Confine changes a command that has not started, so that it runs under a policy. Unless any host is granted, it
// also points the command's proxy variables at the sandbox's proxy. Call release when the command has ended.
func Confine(command *exec.Cmd, policy Policy) (release func(), err error) {
	abi, err := supportedABI()
	if err != nil {
		return nil, err
	}
	if policy.abi == 0 {
		policy.abi = abi
	}
	var files []*os.File
	ctx, cancel := context.WithCancel(context.Background())
	closeAll := func() {
		cancel()
		for _, file := range files {
			_ = file.Close()
		}
	}
	defer func() {
		if err != nil {
			closeAll()
		}
	}()
	rules, err := ruleset(policy)
	if err != nil {
		return nil, err
	}
	files = append(files, rules)
	// The copies of this program get the command in a file, so that its variables cannot steer them.
	memory, err := unix.MemfdCreate("order", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	orderFile := os.NewFile(uintptr(memory), "order")
	files = append(files, orderFile)
	o := order{command.Path, command.Args, withProxy(command.Env, policy), policy.AnyHost, policy.abi >= scopedABI}
	if err := json.NewEncoder(orderFile).Encode(o); err != nil {
		return nil, err
	}
	line, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	files = append(files, os.NewFile(uintptr(line[1]), "line"))
	command.Path, command.Args, command.Env, command.ExtraFiles = self, []string{keeperName}, []string{"GOMAXPROCS=1"}, files
	// In a session of its own, the keeper outlives a kill of the caller's group, and can clean up.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		supervise(ctx, line[0], policy)
	}()
	return func() {
		closeAll()
		_ = unix.Shutdown(line[0], unix.SHUT_RDWR)
		<-ended
		_ = unix.Close(line[0])
	}, nil
}

func withProxy(env []string, policy Policy) []string {
	if policy.AnyHost {
		return env
	}
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"}, strings.ToUpper(name))
	})
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+proxyAddress)
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}
