package match

import (
	"cmp"
	"strings"
	"testing"
)

func TestCompareOrdersAsTheRegistryDoes(t *testing.T) {
	for kind, ascending := range map[string]string{
		PyPI: `0.dev1 0 0.9 1.0.dev1 1.0a1.dev1 1.0a1 1.0a1.post1.dev1 1.0a1.post1 1.0a12 1.0b2 1.0rc1 1.0 1.0.post1.dev3 1.0.post1
			1.0.0.1 1.0.1 1.2 1.10 2024.1 1!0.1`,
		NPM: "0.0.0-0 0.0.1-security 1.0.0-alpha 1.0.0-alpha.2 1.0.0-alpha.10 1.0.0 1.0.9 1.0.16 10.0.0",
		Go:  "v0.0.0-20200101000000-abcdef123456 0.0.0-20210101000000-123456abcdef v0.1.0 2.0.0+incompatible",
	} {
		for i, a := range strings.Fields(ascending) {
			for j, b := range strings.Fields(ascending) {
				if order, ok := Compare(kind, a, b); !ok || order != cmp.Compare(i, j) {
					t.Errorf("%s: %s against %s is %d, %v", kind, a, b, order, ok)
				}
			}
		}
		if _, ok := Compare(kind, "1.0.0", "newest"); ok {
			t.Errorf("%s: a word was placed among versions", kind)
		}
	}
	if order, ok := Compare(PyPI, "1.0-RC.01", "1.0.0rc1+local"); !ok || order != 0 {
		t.Errorf("two spellings of one version differ: %d, %v", order, ok)
	}
}
