package phrase

import (
	"strings"
	"testing"
)

func TestClipDoesNotCutACredentialFromItsLabel(t *testing.T) {
	if got := Clip(strings.Repeat("wrapped: ", 20)+"password=sesame was refused", 38); !strings.HasSuffix(got, "*** was refused") {
		t.Errorf("got %q", got)
	}
}
