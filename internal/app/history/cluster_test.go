package history

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func bind(t *testing.T, dir string, cluster Cluster) error {
	t.Helper()
	s, err := Open(dir, DefaultRetention)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	if open, closed := s.Entries(); len(open) != 1 || len(closed) != 1 || len(s.Events()) != 1 {
		t.Errorf("it has %v, %v and %v", open, closed, s.Events())
	}
	return errors.Join(s.Bind(cluster), s.Commit())
}

func TestAHistoryIsKeptForOneCluster(t *testing.T) {
	type uids = map[string]types.UID
	for name, c := range map[string]struct {
		first, second Cluster
		same          bool
	}{
		"another address":                {Cluster{Server: "a", Namespaces: uids{"kube-system": "1"}}, Cluster{Server: "b", Namespaces: uids{"kube-system": "1"}}, true},
		"rebuilt with the same CA":       {Cluster{Namespaces: uids{"kube-system": "1"}, RootCA: "x"}, Cluster{Namespaces: uids{"kube-system": "2"}, RootCA: "x"}, false},
		"a namespace made anew":          {Cluster{Namespaces: uids{"shop": "1"}, RootCA: "x"}, Cluster{Namespaces: uids{"shop": "2"}, RootCA: "x"}, true},
		"a rotated CA":                   {Cluster{Namespaces: uids{"shop": "1"}, RootCA: "x"}, Cluster{Namespaces: uids{"shop": "1"}, RootCA: "y"}, true},
		"fewer rights":                   {Cluster{Namespaces: uids{"kube-system": "1"}, RootCA: "x"}, Cluster{Namespaces: uids{"shop": "2"}, RootCA: "x"}, true},
		"fewer rights, another cluster":  {Cluster{Namespaces: uids{"kube-system": "1"}, RootCA: "x"}, Cluster{Namespaces: uids{"shop": "2"}, RootCA: "y"}, false},
		"only namespaces, which differ":  {Cluster{Namespaces: uids{"shop": "1"}}, Cluster{Namespaces: uids{"shop": "2"}}, false},
		"only addresses, which differ":   {Cluster{Server: "a"}, Cluster{Server: "b"}, false},
		"only addresses, which are same": {Cluster{Server: "a"}, Cluster{Server: "a"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			// The sample names no cluster.
			dir := folderWith(t, sample(t))
			must(t, bind(t, dir, c.first))
			before, _ := os.ReadFile(filepath.Join(dir, FileName))
			err := bind(t, dir, c.second)
			after, _ := os.ReadFile(filepath.Join(dir, FileName))
			var other *OtherClusterError
			if c.same && err != nil || !c.same && (!errors.As(err, &other) || !bytes.Equal(before, after)) {
				t.Errorf("got %v", err)
			}
		})
	}
}
