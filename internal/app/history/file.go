package history

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	corev1 "k8s.io/api/core/v1"
)

// FileName is the name of the database in its folder.
const FileName = "history.db"

// format is the version of the layout: a bucket of records by ID and one of events by namespace and name,
// each value a CRC-32 of its key and its JSON, followed by that JSON. A third bucket has the version and,
// optionally, the Cluster in the same form.
const format = "1"

const clusterKey = "cluster"

var (
	metaBucket   = []byte("whystuck")
	recordBucket = []byte("findings")
	eventBucket  = []byte("events")
	formatKey    = []byte("format")
)

type file struct{ db *bolt.DB }

// lockWait lets a server that is being replaced finish first.
const lockWait = 3 * time.Second

// otherFormat is an intact file of another version.
type otherFormat string

func (o otherFormat) Error() string {
	return fmt.Sprintf("has format %q, and this whystuck reads format %q; use the release that wrote it, or another folder", string(o), format)
}

// Open reads the history in a folder, or starts one.
// It writes to an existing file only after it has read all of it and found it intact.
func Open(dir string, retention time.Duration) (*Store, error) {
	path := filepath.Join(dir, FileName)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, fmt.Errorf("cannot create the history %s: %w", path, err)
		}
	}
	s := InMemory(retention)
	err := s.read(path)
	if err == nil {
		s.file = &file{}
		s.file.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
	}
	if err != nil {
		return nil, explainOpenError(path, err)
	}
	return s, nil
}

func explainOpenError(path string, err error) error {
	var other otherFormat
	var access *fs.PathError
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("the history %s is in use by another whystuck; give each its own folder", path)
	case errors.As(err, &other):
		return fmt.Errorf("the history %s %w", path, other)
	case errors.As(err, &access):
		return fmt.Errorf("cannot open the history: %w", err)
	}
	const advice = "restore it from a backup, or move it away to start a new one"
	return fmt.Errorf("the history %s is damaged (%w) and has been left as it is; %s", path, err, advice)
}

// create gives the file its name only when it is whole, so that no crash leaves one that looks damaged.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), FileName+".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{metaBucket, recordBucket, eventBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	// A link never replaces the file of a server that got there first. Some file systems have no links.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return os.Rename(draft.Name(), path)
	}
	return nil
}

func (s *Store) read(path string) (err error) {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty")
	}
	// bbolt trusts its pages, and meets a bad one with a panic or a read outside its memory map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("a database page is corrupt")
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: lockWait})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("it is truncated")
		}
		if err := s.load(tx); err != nil {
			return err
		}
		var first error
		for err := range tx.Check() {
			if first == nil {
				first = err
			}
		}
		return first
	})
}

var errNotAHistory = errors.New("it is not a whystuck history")

func (s *Store) load(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil || meta.Get(formatKey) == nil {
		return errNotAHistory
	}
	if version := string(meta.Get(formatKey)); version != format {
		return otherFormat(version)
	}
	records, events := tx.Bucket(recordBucket), tx.Bucket(eventBucket)
	if records == nil || events == nil {
		return errNotAHistory
	}
	if err := s.loadCluster(meta); err != nil {
		return err
	}
	err := records.ForEach(func(key, value []byte) error {
		r, encoded, err := decode[Record](key, value)
		s.records[string(key)] = stored{r.entry(), encoded}
		return err
	})
	if err != nil {
		return err
	}
	return events.ForEach(func(key, value []byte) error {
		e, _, err := decode[corev1.Event](key, value)
		s.events[string(key)] = &e
		return err
	})
}

func checksum(key, encoded []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, encoded)
}

func decode[T Record | corev1.Event | Cluster](key, value []byte) (decoded T, encoded []byte, _ error) {
	if len(value) < crc32.Size || binary.BigEndian.Uint32(value) != checksum(key, value[crc32.Size:]) {
		return decoded, nil, errors.New("an entry fails its checksum")
	}
	encoded = append(encoded, value[crc32.Size:]...)
	err := json.Unmarshal(encoded, &decoded)
	return decoded, encoded, err
}

// write puts a value, or deletes the key if there is none.
func write(bucket *bolt.Bucket, key string, encoded []byte) error {
	if encoded == nil {
		return bucket.Delete([]byte(key))
	}
	return bucket.Put([]byte(key), append(binary.BigEndian.AppendUint32(nil, checksum([]byte(key), encoded)), encoded...))
}

func (f *file) save(s *Store) error {
	return f.db.Update(func(tx *bolt.Tx) (err error) {
		for id := range s.unsavedRecords {
			if err := write(tx.Bucket(recordBucket), id, s.records[id].encoded); err != nil {
				return err
			}
		}
		for key := range s.unsavedEvents {
			var encoded []byte
			if e := s.events[key]; e != nil {
				if encoded, err = json.Marshal(e); err != nil {
					return err
				}
			}
			if err := write(tx.Bucket(eventBucket), key, encoded); err != nil {
				return err
			}
		}
		return s.saveCluster(tx)
	})
}
