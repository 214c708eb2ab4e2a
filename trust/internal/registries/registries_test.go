package registries

import (
	"net/url"
	"testing"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

func FuzzFile(f *testing.F) {
	f.Add("registry=https://u:p@r.test/?token=t\n@a:registry = 'x' ; c")
	f.Add("[global]\nindex-url:\n  https://a.test\n  b=https://u@b.test")
	f.Add("[install]\nscopes = {a = {url = 'https://r.test'}}")
	f.Fuzz(func(t *testing.T, text string) {
		for program, name := range map[string]string{"npx": ".npmrc", "pipx": "pip.conf", "bunx": "bunfig.toml", "yarn": ".yarnrc.yml"} {
			tool, _ := lockfile.ToolNamed(program)
			file := &snapshot.File{State: snapshot.Regular, Data: []byte(text), Size: int64(len(text))}
			layers := Layers{Tool: tool, Read: func(string) *snapshot.File { return file }, Name: func(path string) string { return path }}
			layers.File(name)
			for _, registry := range layers.List() {
				if address, err := url.Parse(registry.URL); err == nil && address.Scheme != "" && address.User != nil {
					t.Errorf("%q keeps its credentials", registry.URL)
				}
			}
		}
	})
}
