package saved_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/saved"
)

// sample was taken of a real control plane. It is never written again, since every later release has to read it.
func sample(t testing.TB) (packed, plain string) {
	t.Helper()
	content, err := os.ReadFile("testdata/version1.json.gz")
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(content), string(text)
}

func load(t *testing.T, text string) (*snapshot.Snapshot, error) {
	return files.Load(t.Context(), []string{files.Stdin}, files.Options{Stdin: strings.NewReader(text)})
}

func reportOn(t *testing.T, s *snapshot.Snapshot) (*finding.Report, error) {
	return diagnose.Run(t.Context(), s, rule.Question{Thresholds: rule.DefaultThresholds()})
}

func TestVersionOneIsStillRead(t *testing.T) {
	packed, plain := sample(t)
	for name, text := range map[string]string{"packed": packed, "unpacked": plain, "with Windows line ends": strings.ReplaceAll(plain, "\n", "\r\n")} {
		s, err := load(t, text)
		if err != nil {
			t.Fatal(name, err)
		}
		report, err := reportOn(t, s)
		if err != nil {
			t.Fatal(name, err)
		}
		got := fmt.Sprintln(s.Saved, report.Now.Format(time.DateOnly), report.Unchecked)
		for _, f := range report.Findings {
			got += fmt.Sprintln(f.Cause, f.Subject.Name, f.Confidence, f.Fixes[0].Verified)
		}
		const want = "namespace t1 2026-12-25 []\nInsufficientResources large confirmed true\nStorageClassMissing stored confirmed false\nServiceAccountMissing nameless confirmed true\n"
		if got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestWhatIsNotAWholeSnapshotIsRefusedWithTheReason(t *testing.T) {
	packed, plain := sample(t)
	lines := strings.SplitAfter(plain, "\n")
	flipped := []byte(packed)
	flipped[len(flipped)-6] ^= 1
	for text, reason := range map[string]string{
		`{"whystuckSnapshot":2,"taken":7}`:                            "format version 2, and this release reads up to 1; upgrade",
		`{"whystuckSnapshot":"one"}`:                                  "header is damaged",
		lines[0] + strings.Join(lines[2:], ""):                        "and was written with",
		lines[0] + "{}\n" + strings.Join(lines[2:], ""):               "damaged at record 1",
		strings.Replace(plain, `"cpu":"8"`, `"cpu":"1e-99999999"`, 1): "in its exponent",
		strings.Join(lines[:len(lines)-2], ""):                        "cut short",
		"# from the ticket\n" + plain:                                 "header is damaged",
		"[" + strings.Join(lines[:len(lines)-1], ",") + "]":           "header is damaged",
		plain + plain:   "something follows",
		string(flipped): "checksum",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
	for _, whole := range []string{packed, strings.TrimSpace(plain)} {
		for cut := len(whole) - 1; cut >= 0; cut -= 1 + min(cut, len(whole)-cut)/20 {
			if _, err := load(t, whole[:cut]); err == nil {
				t.Fatalf("%d of %d bytes passed for all", cut, len(whole))
			}
		}
	}
}

func TestTheRecordsThatTheSampleLacksAreStillRead(t *testing.T) {
	s, err := load(t, `{"whystuckSnapshot":1,"taken":"2026-01-01T10:00:00Z","scope":{"selector":"a=b","targets":[{"type":"deploy","name":"web"}]}}
		{"unreadable":{"what":"nodes","why":"no answer in time"},"damaged":true}
		{"attempted":{"kind":"secrets","namespace":"shop","name":"db","keys":true},"failure":"forbidden"}
		{"kind":"secrets","object":{"metadata":{"namespace":"shop","name":"db"}},"unshown":1}
		{"kind":"secrets","missing":{"namespace":"shop","name":"gone"}}
		{"log":{"namespace":"shop","pod":"web","container":"app","previous":true,"lines":["fatal"]}}
		{"kind":"custom resources","object":{"apiVersion":"x.test/v1","kind":"Gadget","metadata":{"name":"g"}}}
		{"end":6}`)
	if err != nil {
		t.Fatal(err)
	}
	failure, _ := s.Attempt(snapshot.Need{Kind: snapshot.Secrets, Namespace: "shop", Name: "db", Keys: true})
	got := fmt.Sprintln(s.Saved, s.Damaged, failure, s.Shows(s.Secrets.Get("shop", "db"), snapshot.Keys), s.Secrets.Presence("shop", "gone").Absent(),
		s.Meets(snapshot.Need{Kind: snapshot.Logs, Namespace: "shop", Name: "web", Container: "app", Previous: true}), len(s.CustomObjects()))
	if got != "deploy/web -l a=b in all namespaces true forbidden false true true 1\n" {
		t.Errorf("got %s", got)
	}
}

func TestAKindFromALaterReleaseIsUnchecked(t *testing.T) {
	s, err := load(t, `{"whystuckSnapshot":1,"taken":"2026-01-01T10:00:00Z"} {"kind":"gadgets","object":{}} {"end":1}`)
	if err != nil || len(s.Unreadable) != 1 || s.Unreadable[0].What != "gadgets" {
		t.Errorf("got %v", err)
	}
}

// FuzzRead varies one record at a time, so that the count at the end stays true.
func FuzzRead(f *testing.F) {
	_, plain := sample(f)
	lines := strings.Split(strings.TrimSpace(plain), "\n")
	for i := 0; i < len(lines); i += 7 {
		f.Add(uint(i), lines[i])
	}
	f.Fuzz(func(t *testing.T, at uint, line string) {
		i := int(at % uint(len(lines)))
		s, err := saved.Read(t.Context(), strings.NewReader(strings.Join(lines[:i], "\n")+line+strings.Join(lines[i+1:], "\n")))
		if err != nil {
			return
		}
		if report, err := reportOn(t, s); err == nil && strings.Contains(fmt.Sprint(report.Unchecked), diagnose.InternalError) && !strings.Contains(line, diagnose.InternalError) {
			t.Error(report.Unchecked)
		}
	})
}
