package testregistry

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// File returns what is served at a path.
func (r *Registry) File(path string) []byte {
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.files[path]
}

// SetFile serves data at a path.
func (r *Registry) SetFile(path string, data []byte) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.files[path] = data
}

// OfferNPM sets a field of a release's dist to what value makes of the release's integrity.
func (r *Registry) OfferNPM(name, version, field string, value func(integrity string) any) {
	r.lock.Lock()
	defer r.lock.Unlock()
	var dist map[string]any
	manifest := r.npm[name].Versions[version]
	check(json.Unmarshal(must(json.Marshal(manifest["dist"])), &dist))
	dist[field], manifest["dist"] = value(fmt.Sprint(dist["integrity"])), dist
	r.files["/npm/"+name] = must(json.Marshal(r.npm[name]))
}

// AttestNPM offers as a release's provenance the Sigstore bundle that attest makes for it.
func (r *Registry) AttestNPM(name, version string, attest func(predicateType, subject, digest string) []byte) {
	path := "/-/npm/v1/attestations/" + name + "@" + version
	r.OfferNPM(name, version, "attestations", func(integrity string) any {
		sum := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(integrity, "sha512-")))
		bundle := attest("https://slsa.dev/provenance/v1", "pkg:npm/"+strings.Replace(name, "@", "%40", 1)+"@"+version, fmt.Sprintf("sha512:%x", sum))
		r.files["/npm"+path] = fmt.Appendf(nil, `{"attestations":[{"bundle":%s}]}`, bundle)
		return map[string]string{"url": r.URL + path}
	})
}
