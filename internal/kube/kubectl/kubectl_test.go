package kubectl

import (
	"os/exec"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestAShellReadsEveryWordBackUnchanged(t *testing.T) {
	for _, word := range []string{"", "plain", "two words", "it's", `$(echo no)`, "`echo no`", `a"b\c`, "*", "~", "a;b", "{a,b}", "#x", "é"} {
		got, err := exec.Command("sh", "-c", "printf %s "+Quote(word)).Output()
		if err != nil || string(got) != word {
			t.Errorf("%q came back as %q: %v", word, got, err)
		}
	}
}

func TestANameCannotPassForAFlag(t *testing.T) {
	w := Writer{Flags: []string{"--context", "my prod"}}
	if got, want := w.On("delete", finding.Ref{Kind: "Pod", Namespace: "shop", Name: "--all"}), "kubectl --context 'my prod' -n shop delete pod/--all"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := w.Create("serviceaccount", "shop", "--server=x"); got != "" {
		t.Errorf("got %q", got)
	}
}
