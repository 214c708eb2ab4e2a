package adapter

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// isModelAlias takes the names that Claude Code resolves at the user's own provider.
var isModelAlias = OneOf("default inherit best sonnet opus haiku opusplan sonnet[1m] opus[1m]")

// providerOf returns the provider of a PROVIDER/MODEL name, if all that provider's models are its own. A router
// sends each model's requests elsewhere, so it is not listed.
func providerOf(model *parse.Value) string {
	provider, name, _ := strings.Cut(model.Str(), "/")
	isPlain := name != "" && wordlist.IsPlain(name, ".-")
	if isPlain && slices.Contains([]string{"anthropic", "openai", "google", "xai", "mistral", "deepseek"}, provider) {
		return provider
	}
	return ""
}

func sameProvider(before, now *parse.Value) bool {
	return providerOf(now) != "" && providerOf(now) == providerOf(before)
}

// ProviderModel is Unordered for a key that names a PROVIDER/MODEL. Another model of the same provider is free.
func ProviderModel(paths string, shape Shape) Key {
	identify := func(model *parse.Value) string {
		if provider := providerOf(model); provider != "" {
			return provider
		}
		return ValueDigest(model)
	}
	return Key{Paths: paths, Kind: Redirect, Shape: shape, Merge: func(user, project []*parse.Value) policy.Value {
		return policy.Opaque{Value: identify(last(user, project)), Own: identify(last(user, nil))}
	}}
}

// AliasModel is Unordered for one of Claude Code's model keys. An alias sends nothing elsewhere, so it is free.
func AliasModel(paths string) Key {
	return Key{Paths: paths, Kind: Redirect, Shape: IsString, Merge: func(user, project []*parse.Value) policy.Value {
		model, own := last(user, project), last(user, nil)
		if isModelAlias(model) {
			model = own
		}
		return policy.Opaque{Value: ValueDigest(model), Own: ValueDigest(own)}
	}}
}
