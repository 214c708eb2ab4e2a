// Package testregistry serves npm packages, Python wheels, Go modules and images on loopback, for tests that
// drive the real package managers.
package testregistry

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Published is the date of a release, unless Date says otherwise.
const Published = "2024-03-01T12:00:00Z"

// Registry is one server for all of them. Publishing a version again replaces its bytes.
type Registry struct {
	*httptest.Server

	lock  sync.Mutex
	files map[string][]byte
	npm   map[string]*packument
	// wheels maps a project to its files, by name.
	wheels  map[string]map[string]wheel
	date    string
	stalled atomic.Bool
	delay   atomic.Int64
}

type packument struct {
	Name     string                    `json:"name"`
	Tags     map[string]string         `json:"dist-tags"`
	Versions map[string]map[string]any `json:"versions"`
	Time     map[string]string         `json:"time"`
}

type wheel struct {
	Filename string            `json:"filename"`
	URL      string            `json:"url"`
	Hashes   map[string]string `json:"hashes"`
	Uploaded string            `json:"upload-time,omitempty"`
}

// Start serves an empty registry until Close.
func Start() *Registry {
	r := &Registry{date: Published, files: map[string][]byte{}, npm: map[string]*packument{}, wheels: map[string]map[string]wheel{}}
	r.Server = httptest.NewServer(http.HandlerFunc(r.serve))
	return r
}

// Env points npm, uv and go at the registry and nowhere else.
func (r *Registry) Env() []string {
	return []string{
		"npm_config_registry=" + r.URL + "/npm/", "npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fund=false",
		"UV_DEFAULT_INDEX=" + r.URL + "/simple", "UV_PYTHON_DOWNLOADS=never",
		"GOPROXY=" + r.URL + "/go", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
	}
}

// Date gives the releases that follow this date. The zero time gives them none.
func (r *Registry) Date(when time.Time) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.date = ""; !when.IsZero() {
		r.date = when.UTC().Format(time.RFC3339)
	}
}

// Stall holds back every answer, or lets them go.
func (r *Registry) Stall(stalled bool) { r.stalled.Store(stalled) }

// Delay makes every answer take a while.
func (r *Registry) Delay(delay time.Duration) { r.delay.Store(int64(delay)) }

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.lock.Lock()
	data, found := r.files[request.URL.Path]
	r.lock.Unlock()
	time.Sleep(time.Duration(r.delay.Load()))
	for r.stalled.Load() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-request.Context().Done():
			return
		}
	}
	if !found {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	if strings.HasPrefix(request.URL.Path, "/simple/") {
		w.Header().Set("Content-Type", "application/vnd.pypi.simple.v1+json")
	}
	if strings.Contains(request.URL.Path, "/manifests/") {
		w.Header().Set("Content-Type", imageIndex)
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(data)))
	_, _ = w.Write(data)
}

// must stands for error handling where all writes go to memory.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// NPM publishes a package's files, among them package.json, and makes that version the latest.
func (r *Registry) NPM(files map[string]string) {
	var manifest map[string]any
	check(json.Unmarshal([]byte(files["package.json"]), &manifest))
	name, version := fmt.Sprint(manifest["name"]), fmt.Sprint(manifest["version"])
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressed)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		check(writer.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(files[file]))}))
		must(writer.Write([]byte(files[file])))
	}
	check(writer.Close())
	check(compressed.Close())
	path := "/npm/" + name + "/-/" + version + ".tgz"
	sum := sha512.Sum512(archive.Bytes())
	manifest["dist"] = map[string]string{"tarball": r.URL + path, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}

	r.lock.Lock()
	defer r.lock.Unlock()
	if r.npm[name] == nil {
		r.npm[name] = &packument{name, map[string]string{}, map[string]map[string]any{}, map[string]string{}}
	}
	index := r.npm[name]
	index.Tags["latest"], index.Versions[version] = version, manifest
	if r.date != "" {
		index.Time[version] = r.date
	}
	r.files[path], r.files["/npm/"+name] = archive.Bytes(), must(json.Marshal(index))
}

func zipped(prefix string, files map[string]string) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		must(must(writer.Create(prefix + file)).Write([]byte(files[file])))
	}
	check(writer.Close())
	return archive.Bytes()
}

// Wheel publishes a Python module, with a command of the same name that calls its main. A requirement
// such as python>=3.12 is for the interpreter.
func (r *Registry) Wheel(name, version, source string, requires ...string) {
	r.WheelWith(name, version, map[string]string{name + ".py": source}, requires...)
}

// WheelWith is Wheel with any files.
func (r *Registry) WheelWith(name, version string, content map[string]string, requires ...string) {
	info := name + "-" + version + ".dist-info/"
	metadata := "Metadata-Version: 2.1\nName: " + name + "\nVersion: " + version + "\n"
	for _, requirement := range requires {
		if versions, ok := strings.CutPrefix(requirement, "python>"); ok {
			metadata += "Requires-Python: >" + versions + "\n"
		} else {
			metadata += "Requires-Dist: " + requirement + "\n"
		}
	}
	files := map[string]string{
		info + "METADATA":         metadata,
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": "[console_scripts]\n" + name + " = " + name + ":main\n",
		info + "RECORD":           "",
	}
	maps.Copy(files, content)
	files[info+"RECORD"] = strings.Join(slices.Sorted(maps.Keys(files)), ",,\n") + ",,\n"
	data, file := zipped("", files), name+"-"+version+"-py3-none-any.whl"

	r.lock.Lock()
	defer r.lock.Unlock()
	if r.wheels[name] == nil {
		r.wheels[name] = map[string]wheel{}
	}
	r.wheels[name][file] = wheel{file, r.URL + "/wheels/" + file, map[string]string{"sha256": fmt.Sprintf("%x", sha256.Sum256(data))}, r.date}
	r.files["/wheels/"+file] = data
	r.files["/simple/"+name+"/"] = must(json.Marshal(map[string]any{
		"meta": map[string]string{"api-version": "1.1"}, "name": name, "files": slices.Collect(maps.Values(r.wheels[name])),
	}))
}

// Module publishes a Go module's files, among them go.mod.
func (r *Registry) Module(path, version string, files map[string]string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	base := "/go/" + path + "/@v/"
	r.files[base+"list"] = fmt.Appendf(slices.Clone(r.files[base+"list"]), "%s\n", version)
	r.files[base+version+".info"] = fmt.Appendf(nil, `{"Version":%q,"Time":%q}`, version, r.date)
	r.files[base+version+".mod"] = []byte(files["go.mod"])
	r.files[base+version+".zip"] = zipped(path+"@"+version+"/", files)
}

const imageIndex = "application/vnd.oci.image.index.v1+json"

// Image points a tag at an empty image index that carries text, and returns its digest.
func (r *Registry) Image(name, tag, text string) string {
	r.lock.Lock()
	defer r.lock.Unlock()
	index := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"manifests":[],"annotations":{"text":%q}}`, imageIndex, text)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(index))
	r.files["/v2/"], r.files["/v2/"+name+"/manifests/"+tag], r.files["/v2/"+name+"/manifests/"+digest] = []byte("{}"), index, index
	return digest
}
