// Package examplehome keeps runnable examples out of the real user's folders.
package examplehome

import (
	"log"
	"os"
	"path/filepath"
)

// Use makes an empty folder the home folder, and another the current one, until restore is called.
func Use() (restore func()) {
	base, err := os.MkdirTemp("", "example")
	check(err)
	here, err := os.Getwd()
	check(err)
	home, work := filepath.Join(base, "home"), filepath.Join(base, "work")
	check(os.Mkdir(home, 0o700))
	check(os.Mkdir(work, 0o700))
	check(os.Chdir(work))
	before := map[string]string{}
	for name, value := range map[string]string{"HOME": home, "USERPROFILE": home, "XDG_CONFIG_HOME": "", "XDG_STATE_HOME": "", "XDG_DATA_HOME": ""} {
		before[name] = os.Getenv(name)
		check(os.Setenv(name, value))
	}
	return func() {
		for name, value := range before {
			check(os.Setenv(name, value))
		}
		check(os.Chdir(here))
		check(os.RemoveAll(base))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
