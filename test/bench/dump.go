package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/test/large"
)

// generate writes what `kubectl get nodes,pods -A` would, unless that is there.
func generate(folder string, nodes int, format string) (path string, c large.Cluster, _ error) {
	path, c = filepath.Join(folder, fmt.Sprintf("%d-nodes.%s", nodes, format)), large.Cluster{Nodes: nodes, Now: time.Now()}
	return path, c, write(path, func(yield func(kube.Object) bool) {
		for object := range c.Objects() {
			if kind := snapshot.ResourceOf(object).Kind; (kind == snapshot.Nodes || kind == snapshot.Pods) && !yield(object) {
				return
			}
		}
	})
}

// write dumps the objects in the format of the path's extension, unless the file is there.
func write(path string, objects iter.Seq[kube.Object]) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	file, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	if err = errors.Join(large.Dump(file, objects, filepath.Ext(path) == ".yaml"), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// inFolder gives a benchmark the folder for its dumps.
func inFolder(run func(folder string) error) func() error {
	return func() error {
		if *dir != "" {
			return run(*dir)
		}
		folder, err := os.MkdirTemp("", "whystuck-bench-")
		if err != nil {
			return err
		}
		return errors.Join(run(folder), os.RemoveAll(folder))
	}
}

func dumps(folder string) error {
	var paths []string
	var clusters []large.Cluster
	for _, d := range []struct {
		nodes  int
		format string
	}{{5000, "json"}, {500, "json"}, {5000, "yaml"}} {
		path, c, err := generate(folder, d.nodes, d.format)
		if err != nil {
			return err
		}
		paths, clusters = append(paths, path), append(clusters, c)
	}
	read := func(path string) func() (sample, error) { return command(*binary, "-f", path, "-o", "json") }
	m, err := measure(*runs, read(paths[0]), read(paths[1]), command("jq", ".items|length", paths[0]))
	if err != nil {
		return err
	}
	// YAML takes minutes, and has no goal to be compared with.
	asYAML, err := read(paths[2])()
	if err != nil {
		return err
	}
	m = slices.Insert(m, 2, asYAML)
	for i, path := range paths {
		info, statErr := os.Stat(path)
		found, err := complete(m[i], clusters[i])
		if err = errors.Join(statErr, err); err != nil {
			return err
		}
		fmt.Printf("dump: %s, %d MB: %v; %s\n", filepath.Base(path), info.Size()/1e6, m[i], found)
	}
	fmt.Printf("dump: jq: %v\ndump: %.2f × jq, and %.1f × the dump of a tenth the size\n", m[3], ratio(m[0], m[3]), ratio(m[0], m[1]))
	return nil
}
