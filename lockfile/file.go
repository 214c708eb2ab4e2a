package lockfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/trustgate/trustgate/internal/decode"
)

// FileName is the name of the file of pins at a workspace's root.
const FileName = "trust.lock"

// MaxFileSize bounds trust.lock. A tree of 100 npm packages takes about 16 KiB.
const MaxFileSize = 16 << 20

// schema is the version of the format. Readers refuse a later one.
const schema = 1

// ErrNewer marks a file in a later format.
var ErrNewer = errors.New("upgrade trust")

const header = "# Written by `trust lock`. Commit it; move a pin with `trust lock --update NAME`.\n"

// Parse reads trust.lock. An empty file holds no pins. Errors name the line or the pin at fault.
func Parse(data []byte) ([]Pin, error) {
	pins, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s%w", FileName, err)
	}
	return pins, nil
}

func parse(data []byte) ([]Pin, error) {
	const remedy = "; restore the file, or write a new one with `trust lock --update`"
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf(": is larger than the limit of %d MiB", MaxFileSize>>20)
	}
	var file struct {
		Schema int   `toml:"schema"`
		Pins   []Pin `toml:"pin"`
	}
	err := decode.StrictTOML(data, &file, decode.MaxListValues)
	if file.Schema > schema {
		return nil, fmt.Errorf(": has schema %d, and this trust reads schema %d; %w", file.Schema, schema, ErrNewer)
	}
	if err != nil {
		return nil, errors.New(err.In("") + remedy)
	}
	if file.Schema != schema && (file.Schema != 0 || len(file.Pins) > 0) {
		return nil, fmt.Errorf(": lacks the line `schema = %d`%s", schema, remedy)
	}
	seen := map[string]bool{}
	for i, pin := range file.Pins {
		err := pin.Validate()
		if err == nil && seen[pin.Request] {
			err = errors.New("is listed twice")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: pin %q: %w%s", lineOfPin(data, i), pin.Request, err, remedy)
		}
		seen[pin.Request] = true
	}
	return file.Pins, nil
}

// lineOfPin returns ":LINE" for a pin's header, or nothing if the file is laid out in another way.
func lineOfPin(data []byte, index int) string {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("[[pin]]")) {
			if index--; index < 0 {
				return fmt.Sprintf(":%d", number)
			}
		}
	}
	return ""
}

// Format writes trust.lock: pins sorted by request, and one line for each package so that a diff shows
// just what moved. The same pins always give the same bytes.
func Format(pins []Pin) ([]byte, error) {
	out := bytes.NewBufferString(fmt.Sprintf("%sschema = %d\n", header, schema))
	for _, pin := range slices.SortedFunc(slices.Values(pins), func(a, b Pin) int { return strings.Compare(a.Request, b.Request) }) {
		if err := pin.Validate(); err != nil {
			return nil, fmt.Errorf("pin %q: %w", pin.Request, err)
		}
		packages := sortedPackages(pin.Packages)
		pin.Packages, pin.Published = nil, pin.Published.UTC()
		out.WriteString("\n[[pin]]\n")
		if err := toml.NewEncoder(out).Encode(pin); err != nil {
			return nil, err
		}
		if len(packages) == 0 {
			continue
		}
		out.WriteString("packages = [\n")
		for _, member := range packages {
			fields, err := toml.Marshal(member)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(out, "  { %s },\n", bytes.ReplaceAll(bytes.TrimSpace(fields), []byte("\n"), []byte(", ")))
		}
		out.WriteString("]\n")
	}
	return out.Bytes(), nil
}
