package resolve

import "testing"

func TestLostFile(t *testing.T) {
	for stderr, want := range map[string]string{
		"npm warn deprecated x\nnpm warn tar TAR_ENTRY_ERROR ENOSPC: no space left on device, write\n": "ENOSPC: no space left on device, write",
		"npm warn tar TAR_ENTRY_ERROR path contains '..'\n":                                            "",
	} {
		if got := lostFile(stderr); got != want {
			t.Errorf("%q gives %q, want %q", stderr, got, want)
		}
	}
}
