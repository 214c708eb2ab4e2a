package feed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/verify/internal/listfile"
	"github.com/trustgate/trustgate/verify/internal/sigbundle"
)

// In a registry a list is one manifest with two layers, so that it and its signature change together.
const (
	configType = "application/vnd.trustgate.allowlist.config.v1+json"
	listType   = "application/vnd.trustgate.allowlist.v1+toml"
	bundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"
)

func parseReference(source string) (name.Reference, error) {
	text, found := strings.CutPrefix(source, "oci://")
	ref, err := name.ParseReference(text, name.WithDefaultRegistry(""))
	if !found || err != nil || ref.Context().RegistryStr() == "" {
		return nil, fault.New(fault.Usage, "%s is not of the form oci://REGISTRY/REPOSITORY[:TAG], with the repository in lower case", source)
	}
	return ref, nil
}

func registryOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithUserAgent(userAgent())}
}

// pull uses the manifest's digest as the ETag.
func pull(ctx context.Context, source, etag string) (d Download, err error) {
	ref, err := parseReference(source)
	if err != nil {
		return d, err
	}
	puller, err := remote.NewPuller(registryOptions(ctx)...)
	if err != nil {
		return d, err
	}
	found, err := puller.Get(ctx, ref)
	if err != nil {
		return d, err
	}
	if d.ETag = found.Digest.String(); d.ETag == etag {
		return Download{ETag: etag, Unchanged: true}, nil
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(found.Manifest))
	if err != nil {
		return d, fmt.Errorf("its manifest is malformed: %w", err)
	}
	read := func(mediaType types.MediaType, what string, limit int64, missing error) ([]byte, error) {
		for _, descriptor := range manifest.Layers {
			if descriptor.MediaType != mediaType {
				continue
			}
			layer, err := puller.Layer(ctx, ref.Context().Digest(descriptor.Digest.String()))
			if err != nil {
				return nil, err
			}
			content, err := layer.Compressed()
			if err != nil {
				return nil, err
			}
			defer content.Close()
			return readBounded(content, what, limit)
		}
		return nil, missing
	}
	if d.List, err = read(listType, "the list", listfile.MaxSize, Refused("it is not an allowlist; upload one with `trust allowlist push`")); err != nil {
		return d, err
	}
	d.Bundle, err = read(bundleType, "its signature", MaxBundle, unsigned("signature in the artifact"))
	return d, err
}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error) { return m, nil }

func (rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

// Push uploads the list at path with its signature, and returns the list and the artifact's digest.
func Push(ctx context.Context, path, destination string) (*listfile.List, string, error) {
	ref, err := parseReference(destination)
	if err != nil {
		return nil, "", err
	}
	files, err := readFiles(path)
	if err != nil {
		return nil, "", fmt.Errorf("cannot push %s: %w", path, err)
	}
	list, err := listfile.Parse(path, files.List)
	if err != nil {
		return nil, "", err
	}
	if !sigbundle.Concerns(files.Bundle, files.List) {
		return nil, "", Refused("%s is not the signature of %s as it is now; run `trust allowlist sign --bump` first", path+BundleSuffix, path)
	}
	ctx, cancel := context.WithTimeout(ctx, 4*Timeout)
	defer cancel()
	upload := func(data []byte, mediaType types.MediaType, title string) v1.Descriptor {
		layer := static.NewLayer(data, mediaType)
		digest, digestErr := layer.Digest()
		if err = errors.Join(err, digestErr); err == nil {
			err = remote.WriteLayer(ref.Context(), layer, registryOptions(ctx)...)
		}
		descriptor := v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: digest}
		if title != "" {
			descriptor.Annotations = map[string]string{"org.opencontainers.image.title": title}
		}
		return descriptor
	}
	title := filepath.Base(path)
	manifest, encodeErr := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: upload([]byte("{}"), configType, ""),
		Layers: []v1.Descriptor{upload(files.List, listType, title), upload(files.Bundle, bundleType, title+BundleSuffix)},
	})
	digest, _, digestErr := v1.SHA256(bytes.NewReader(manifest))
	if err = errors.Join(err, encodeErr, digestErr); err == nil {
		err = remote.Put(ref, rawManifest(manifest), registryOptions(ctx)...)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot push to %s: %w; check the address and your `docker login`", destination, err)
	}
	return list, digest.String(), nil
}
