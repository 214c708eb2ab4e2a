package resolve

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trustgate/trustgate/lockfile"
)

// resolveImage pins the digest that the tag names, which for an index covers every platform.
func resolveImage(ctx context.Context, launch lockfile.Launch, pin *lockfile.Pin) error {
	reference, err := name.ParseReference(launch.String())
	if err != nil {
		return err
	}
	found, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return classify(err, err.Error())
	}
	pin.Version = found.Digest.String()
	// Reproducible builds give the start of 1970 as their date, which says nothing.
	if image, err := found.Image(); err == nil {
		if config, err := image.ConfigFile(); err == nil && config.Created.Year() > 2000 {
			pin.Published = config.Created.Time
		}
	}
	return nil
}
