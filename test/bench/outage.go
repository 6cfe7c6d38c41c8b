package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/test/large"
)

// outage compares each mass failure with the calm cluster, and with the same failure in a cluster a tenth the size.
func outage(folder string) error {
	for _, scene := range large.Scenes(*size, time.Now()) {
		if !strings.HasPrefix(scene.Name(), *scenes) {
			continue
		}
		calm, small := scene, scene
		calm.Failure, calm.NoEvents, small.Nodes = large.Calm, false, scene.Nodes/10
		var paths []string
		for _, c := range []large.Packed{scene, calm, small} {
			path := filepath.Join(folder, fmt.Sprintf("%s-%d.json", c.Name(), c.Nodes))
			if err := write(path, c.Objects()); err != nil {
				return err
			}
			paths = append(paths, path)
		}
		read := func(path, format string) func() (sample, error) { return command(*binary, "-f", path, "-o", format) }
		m, err := measure(*runs, read(paths[0], "json"), read(paths[0], "text"), read(paths[1], "json"), read(paths[2], "json"))
		if err != nil {
			return err
		}
		var report finding.Report
		if err := json.Unmarshal(m[0].stdout, &report); err != nil {
			return err
		}
		if err := scene.Covered(&report); err != nil {
			return fmt.Errorf("%s: %w", scene.Name(), err)
		}
		fmt.Printf("outage: %s, %d findings: JSON %v; text %v; calm %v; a tenth %v\n", scene.Name(), len(report.Findings), m[0], m[1], m[2], m[3])
		fmt.Printf("outage: %s: %.1f × calm in JSON, %.1f × in text, and %.1f × a tenth the size\n", scene.Name(), ratio(m[0], m[2]), ratio(m[1], m[2]), ratio(m[0], m[3]))
	}
	return nil
}
