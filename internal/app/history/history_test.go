package history

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(id string, closed time.Time) Record {
	return Record{
		Finding: finding.Finding{ID: id, Cause: cause.CrashLoop, Severity: finding.High, Subject: finding.Ref{Kind: "Deployment", Namespace: "shop", Name: "web"}, Summary: "It keeps crashing."},
		Opened:  noon, Closed: closed, Timeline: []Moment{{noon, Opened, "It keeps crashing."}},
	}
}

func event(name string, at time.Time) *corev1.Event {
	return &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: "7"}, Reason: "BackOff", LastTimestamp: metav1.NewTime(at)}
}

// folderWith returns a folder whose history has that content.
func folderWith(t *testing.T, content []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, FileName), content, 0o600))
	return dir
}

// sample was written by the first release with this format. It is never to be written again: a new format gets a new sample.
func sample(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/format-1.db")
	must(t, err)
	return content
}

func TestAFileOfFormat1IsReadAndWritten(t *testing.T) {
	dir := folderWith(t, sample(t))
	s, err := Open(dir, DefaultRetention)
	must(t, err)
	for _, want := range []Record{record("open", time.Time{}), record("closed", noon.Add(time.Hour))} {
		if got, _ := s.Get(want.Finding.ID); !reflect.DeepEqual(got, want) {
			t.Errorf("want %+v, got %+v", want, got)
		}
	}
	if events := s.Events(); len(events) != 1 || events[0].Reason != "BackOff" || !events[0].LastTimestamp.Time.Equal(noon) {
		t.Errorf("got the events %v", events)
	}

	must(t, s.Put(record("new", time.Time{})))
	s.Prune(noon.Add(2*DefaultRetention), func(*corev1.Event) bool { return false })
	must(t, s.Commit())
	must(t, s.Put(record("uncommitted", time.Time{})))
	must(t, s.Close())
	s, err = Open(dir, DefaultRetention)
	must(t, err)
	defer func() { _ = s.Close() }()
	if open, closed := s.Entries(); len(open) != 2 || open[0].ID != "new" || len(closed)+len(s.Events()) > 0 {
		t.Errorf("got %v, %v and %v", open, closed, s.Events())
	}
}

func refused(t *testing.T, content []byte, says string) {
	t.Helper()
	dir := folderWith(t, content)
	_, err := Open(dir, DefaultRetention)
	if after, _ := os.ReadFile(filepath.Join(dir, FileName)); err == nil || !strings.Contains(err.Error(), says) || !bytes.Equal(after, content) {
		t.Errorf("want %q and the file left alone, got %v", says, err)
	}
}

func TestADamagedFileIsNamedAndLeftAlone(t *testing.T) {
	sound := sample(t)
	for name, content := range map[string][]byte{
		"empty":               {},
		"text":                []byte(strings.Repeat("not a database\n", 1000)),
		"cut in a page":       sound[:100],
		"cut after two pages": sound[:2*4096],
		"cut after four":      sound[:4*4096],
		"pages of zeros":      append(slices.Clone(sound[:2*4096]), make([]byte, len(sound)-2*4096)...),
		"one wrong letter":    bytes.ReplaceAll(sound, []byte("crashing"), []byte("crushing")),
	} {
		t.Run(name, func(t *testing.T) { refused(t, content, "is damaged") })
	}
}

func TestNoDamageIsTakenForAHistory(t *testing.T) {
	sound, random := sample(t), rand.New(rand.NewPCG(1, 2))
	// Most of a page is unused, so the damage goes where the file has something. The first two pages are each other's spares.
	var used []int
	for i := 2 * 4096; i < len(sound); i++ {
		if sound[i] != 0 || i%4096 < 64 {
			used = append(used, i)
		}
	}
	for range 300 {
		content, at := slices.Clone(sound), used[random.IntN(len(used))]
		content[at] ^= 1 << random.IntN(8)
		s, err := Open(folderWith(t, content), DefaultRetention)
		if err != nil {
			continue
		}
		if open, closed := s.Entries(); len(open) != 1 || len(closed) != 1 || len(s.Events()) != 1 {
			t.Errorf("with byte %d changed it has %v, %v and %v", at, open, closed, s.Events())
		}
		must(t, s.Close())
	}
}

func TestAnotherFormatIsNoDamage(t *testing.T) {
	path := filepath.Join(folderWith(t, sample(t)), FileName)
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("2")) }))
	must(t, db.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	refused(t, content, `has format "2"`)
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	s := InMemory(time.Hour)
	must(t, s.Put(record("open", time.Time{})))
	must(t, s.Put(record("old", noon.Add(-2*time.Hour))))
	for i := range maxClosed + 10 {
		must(t, s.Put(record(fmt.Sprint(i), noon.Add(-time.Duration(i)*time.Second))))
	}
	s.Remember(event("needed", noon.Add(-30*24*time.Hour)))
	s.Remember(event("old", noon.Add(-eventLife-time.Second)))
	for i := range maxEvents + 10 {
		s.Remember(event(fmt.Sprint(i), noon.Add(-time.Duration(i)*time.Second)))
	}
	s.Prune(noon, func(e *corev1.Event) bool { return e.Name == "needed" })
	if open, closed := s.Entries(); len(open) != 1 || len(closed) != maxClosed || closed[0].ID != "0" || closed[maxClosed-1].ID != fmt.Sprint(maxClosed-1) {
		t.Errorf("it has %d open and %d closed", len(open), len(closed))
	}
	if len(s.Events()) != maxEvents || !s.Remembers(event("needed", noon)) || !s.Remembers(event("0", noon)) || s.Remembers(event("old", noon)) {
		t.Errorf("it has %d events, or the wrong ones", len(s.Events()))
	}
}
