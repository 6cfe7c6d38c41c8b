package paste_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/paste"
)

// Whole diagnoses of text are tested in test/text.

func diagnoseText(ctx context.Context, text string) (*finding.Report, error) {
	reader, builder := &paste.Reader{}, snapshot.NewBuilder()
	reader.Read(ctx, "paste", text)
	reader.Finish(ctx, builder, paste.Options{})
	return diagnose.Run(ctx, builder.Build(), rule.Question{Thresholds: rule.DefaultThresholds()})
}

func TestEachItemOfAListIsCitedByItsOwnLine(t *testing.T) {
	pod := func(name, reason string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: shop}, spec: {nodeName: a, containers: [{name: app, image: %[1]s}]},
			status: {phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: %s}}}]}}`, name, reason)
	}
	compact, err := yaml.YAMLToJSON([]byte("{apiVersion: v1, kind: List, metadata: {}, items: [" + pod("first", "InvalidImageName") + ", " + pod("second", "ErrImageNeverPull") + "]}"))
	asYAML, yamlErr := yaml.JSONToYAML(compact)
	var asJSON bytes.Buffer
	if err := errors.Join(err, yamlErr, json.Indent(&asJSON, compact, "", "    ")); err != nil {
		t.Fatal(err)
	}
	for _, list := range []string{string(asYAML), asJSON.String()} {
		text := "$ kubectl get pods -n shop -o yaml\n" + list
		report, err := diagnoseText(t.Context(), text)
		if err != nil || len(report.Findings) != 2 {
			t.Fatal(report, err)
		}
		for _, f := range report.Findings {
			// Lines count from one, so this is the line after the cited one, which has the name.
			line, _ := strconv.Atoi(strings.TrimPrefix(f.Evidence[0].Source, "paste:"))
			if next := strings.Split(text, "\n")[line]; !strings.Contains(next, f.Subject.Name) {
				t.Errorf("%s is cited as %s, before %q", f.Subject, f.Evidence[0].Source, next)
			}
		}
	}
}

func samples(t testing.TB) (texts []string) {
	paths, err := filepath.Glob("../../../test/text/testdata/cases/*/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(content))
	}
	return texts
}

func FuzzRead(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		report, err := diagnoseText(t.Context(), text)
		if err != nil {
			return
		}
		told := fmt.Sprint(*report)
		if strings.Contains(told, diagnose.InternalError) && !strings.Contains(text, diagnose.InternalError) || strings.ContainsAny(told, "\x1b\r\x00") {
			t.Errorf("%q", told)
		}
	})
}
