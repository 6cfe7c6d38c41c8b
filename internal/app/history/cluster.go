package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	bolt "go.etcd.io/bbolt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Cluster is what tells one cluster from another, as far as the server's permissions let it be read.
type Cluster struct {
	// Context is for messages only: it may be renamed.
	Context string `json:"context,omitempty"`
	Server  string `json:"server"`
	// Namespaces has the UIDs of kube-system and of the watched namespaces.
	Namespaces map[string]types.UID `json:"namespaces,omitempty"`
	// RootCA is a digest of the certificate that the cluster publishes in each namespace.
	RootCA string `json:"rootCA,omitempty"`
}

func (c Cluster) String() string {
	if c.Context == "" {
		return c.Server
	}
	return fmt.Sprintf("context %s at %s", c.Context, c.Server)
}

// same compares by the most reliable identifier that both have. kube-system lasts as long as its cluster. Another namespace may be
// recreated and a certificate rotated, so either being equal is enough. The address is the last resort, because clusters reuse those.
func (c Cluster) same(other Cluster) bool {
	comparedNamespace := false
	for name, uid := range c.Namespaces {
		theirs, found := other.Namespaces[name]
		if found && theirs == uid {
			return true
		}
		comparedNamespace = comparedNamespace || found
	}
	switch {
	case c.Namespaces[metav1.NamespaceSystem] != "" && other.Namespaces[metav1.NamespaceSystem] != "":
		return false
	case c.RootCA != "" && other.RootCA != "":
		return c.RootCA == other.RootCA
	}
	return !comparedNamespace && c.Server == other.Server
}

// OtherClusterError is the refusal to keep one cluster's findings in the history of another.
type OtherClusterError struct {
	Path          string
	Stored, Given Cluster
}

func (e *OtherClusterError) Error() string {
	const advice = "give each cluster its own --data folder"
	if e.Stored.String() == e.Given.String() {
		return fmt.Sprintf("the history %s belongs to another cluster that was also reached as %s; %s", e.Path, e.Given, advice)
	}
	return fmt.Sprintf("the history %s belongs to another cluster (%s), not to %s; %s", e.Path, e.Stored, e.Given, advice)
}

// Saves is true of a store that has a file.
func (s *Store) Saves() bool { return s.file != nil }

// Bind ties the file to a cluster, or returns an *OtherClusterError and leaves it as it is. A file that names no cluster takes the first.
func (s *Store) Bind(cluster Cluster) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.cluster != nil {
		if !s.cluster.same(cluster) {
			return &OtherClusterError{s.file.db.Path(), *s.cluster, cluster}
		}
		// Keep the identifiers that the present permissions hide: later permissions may show them again.
		namespaces := map[string]types.UID{}
		maps.Copy(namespaces, s.cluster.Namespaces)
		maps.Copy(namespaces, cluster.Namespaces)
		cluster.Namespaces = namespaces
		cluster.RootCA = cmp.Or(cluster.RootCA, s.cluster.RootCA)
	}
	s.cluster = &cluster
	s.unsavedCluster = true
	return nil
}

func (s *Store) saveCluster(tx *bolt.Tx) error {
	if !s.unsavedCluster {
		return nil
	}
	encoded, err := json.Marshal(s.cluster)
	if err != nil {
		return err
	}
	return write(tx.Bucket(metaBucket), clusterKey, encoded)
}

func (s *Store) loadCluster(meta *bolt.Bucket) error {
	value := meta.Get([]byte(clusterKey))
	if value == nil {
		return nil
	}
	cluster, _, err := decode[Cluster]([]byte(clusterKey), value)
	s.cluster = &cluster
	return err
}
