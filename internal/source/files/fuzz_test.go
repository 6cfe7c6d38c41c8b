package files

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/dump"
)

func judgeSafely(t *testing.T, s *snapshot.Snapshot) {
	report, err := diagnose.Run(t.Context(), s, rule.Question{Thresholds: rule.DefaultThresholds()})
	if err != nil {
		return
	}
	if strings.Contains(fmt.Sprint(report.Unchecked), diagnose.InternalError) || strings.ContainsAny(fmt.Sprint(*report), "\x1b\r\x00") {
		t.Errorf("%q", fmt.Sprint(*report))
	}
}

// FuzzLoad covers the telling apart of forms, the archives and the bundles' own files.
func FuzzLoad(f *testing.F) {
	bundle := tarred(f, map[string]string{"namespaces/shop/core/pods.yaml": asItems("", podYAML), "timestamp": "2026-01-01 10:00:00.5 +0000 UTC m=+0.1\n", "namespaces/shop/pods/web/app/app/logs/current.log": "fatal\n"})
	for _, seed := range []string{listJSON, podYAML, bundle, gzipped(listJSON), zipped(f, "a.json", podJSON), "\xff\xfe{\x00}\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := Load(t.Context(), []string{Stdin}, Options{Stdin: strings.NewReader(text)}); err == nil {
			judgeSafely(t, s)
		}
	})
}

// FuzzDump goes straight to the splitters of JSON and YAML, to which Load gives only what looks sound.
func FuzzDump(f *testing.F) {
	for _, seed := range []string{listJSON, podJSON + "\n" + framed + nodeJSON, "[" + podJSON + "]", asItems("", podYAML, nodeYAML), asItems("  ", podYAML) + framed, podYAML + "---\n" + nodeYAML} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		builder := snapshot.NewBuilder()
		reader := dump.NewReader(builder)
		// A small buffer puts the ends of chunks everywhere.
		if _, err := reader.Read(t.Context(), dump.File{}, bufio.NewReaderSize(strings.NewReader(text), 16)); err != nil {
			t.Fatal(err)
		}
		reader.Finish()
		judgeSafely(t, builder.Build())
	})
}
