package archive

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"dynring/codec"
	"dynring/coordination/tree"
	"dynring/record"
	"dynring/topology"
)

var table = record.NewSpace(record.KindTable, "t")

const pagesInPart = 3

// samplePlan has two parts, which meet at "m".
func samplePlan(id uint64) *Plan {
	return &Plan{ID: id, Spaces: []Space{{Name: table, Layout: topology.Space{
		N: 3, Shelves: []record.Shelf{7}, Tablets: []topology.Tablet{{}, {Start: []byte("m")}},
	}}}}
}

func pageAt(next string, positions ...string) []byte {
	page := Page{Next: []byte(next)}
	for _, position := range positions {
		page.Records = append(page.Records, record.Record{Key: record.NewKey(table, 7, []byte(position)), State: []byte("line\nline")})
	}
	return page.Append(nil)
}

func begin(t testing.TB, w *Writer, id uint64) {
	require.NoError(t, w.Begin(Encode(samplePlan(id))))
	znodes := tree.New()
	znodes.Begin(1, 1).Create("/app", []byte("value"))
	for chunk := range znodes.Snapshot().Chunks(PageSize) {
		require.NoError(t, w.AddZnodes(chunk))
	}
	require.NoError(t, w.AddZnodes(nil))
}

// finish writes whatever a folder lacks of the sample, in several files.
func finish(t testing.TB, dir string, id uint64) {
	w, err := Create(t.Context(), dir)
	require.NoError(t, err)
	if w.FileSize = 150; w.Plan == nil {
		begin(t, w, id)
	}
	for part, first := range []byte{'a', 'm'} {
		for request, left := w.Rest(part); left; request, left = w.Rest(part) {
			at := max(first, append(request.Start, 0)[0])
			next := string(rune(at + 1))
			if at+1 == first+pagesInPart {
				next = ""
			}
			require.NoError(t, w.AddPage(part, pageAt(next, string(rune(at)))))
		}
	}
	if w.Schema == nil {
		require.NoError(t, w.AddSchema(Encode(&Schema{Spaces: w.Plan.Spaces})))
	}
	require.NoError(t, w.Finish())
	require.NoError(t, w.Close())
}

func load(t testing.TB, dir string) fstest.MapFS {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	folder := fstest.MapFS{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		folder[entry.Name()] = &fstest.MapFile{Data: data}
	}
	return folder
}

func sample(t testing.TB, id uint64) fstest.MapFS {
	dir := t.TempDir()
	finish(t, dir, id)
	return load(t, dir)
}

// with returns a copy of a folder in which one file is changed, or gone if data is nil.
func with(folder fstest.MapFS, name string, data []byte) fstest.MapFS {
	changed := maps.Clone(folder)
	if changed[name] = (&fstest.MapFile{Data: data}); data == nil {
		delete(changed, name)
	}
	return changed
}

func verify(folder fs.FS) (*Contents, error) {
	r, err := Open(folder)
	if err != nil {
		return nil, err
	}
	return r.Read(func(Piece, int64) error { return nil })
}

func TestABackupIsReadBackAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	finish(t, dir, 1)
	contents, err := verify(os.DirFS(dir))
	require.NoError(t, err)
	records, _ := contents.Size()
	require.EqualValues(t, 2*pagesInPart, records)
	require.Equal(t, 1, contents.Znodes)
	require.Greater(t, len(load(t, dir)), 3)
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		require.Zero(t, info.Mode().Perm()&0o077, name)
		return err
	}))
}

func TestEveryChangedByteAndEveryCutIsRefusedByItsFile(t *testing.T) {
	good := sample(t, 1)
	for name, file := range good {
		for i := range file.Data {
			flipped := bytes.Clone(file.Data)
			flipped[i] ^= 0x10
			for _, data := range [][]byte{flipped, file.Data[:i]} {
				_, err := verify(with(good, name, data))
				require.ErrorContains(t, err, name, "at byte %d", i)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	good, other := sample(t, 1), sample(t, 2)
	second := good[dataName(1)].Data
	for cause, folder := range map[string]fstest.MapFS{
		"data-000002 is missing":                   with(good, dataName(1), nil),
		"data-000002 is cut short":                 with(good, dataName(1), second[:len(second)-1]),
		"copy it again, and not as text":           with(good, dataName(1), bytes.ReplaceAll(second, []byte("\n"), []byte("\r\n"))),
		"or belongs to another backup":             with(good, dataName(1), other[dataName(1)].Data),
		"the manifest belongs to another backup":   with(good, manifestName, other[manifestName].Data),
		"manifest: it has backup format version 2": with(good, manifestName, []byte(magic+"\x02")),
		"does not start as a backup's files do":    with(good, manifestName, append([]byte("\ufeff"), good[manifestName].Data...)),
		"the backup is unfinished":                 with(good, manifestName, nil),
		"no backup is there":                       {},
		"the backup lacks some of what":            folderOf(append([]byte{piecePlan}, Encode(samplePlan(1))...), []byte{pieceZnodes}),
	} {
		_, err := verify(folder)
		require.ErrorContains(t, err, cause)
	}
}

func TestABackupGoesOnFromWhereverItWasCutOff(t *testing.T) {
	good := sample(t, 1)
	for name, file := range good {
		if name == manifestName {
			continue
		}
		// Later files stay, as they may after a crash.
		for _, data := range [][]byte{nil, {}, file.Data[:headerSize], file.Data[:len(file.Data)-1], append(bytes.Clone(file.Data), 0, 0), make([]byte, 40)} {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, with(with(good, manifestName, nil), name, data)))
			finish(t, dir, 1)
			require.Equal(t, good, load(t, dir), "%s with %d bytes", name, len(data))
		}
	}
}

func TestADamagedCopyStaysAsItIsWhileNoClusterAddsToIt(t *testing.T) {
	dir, folder := t.TempDir(), with(with(sample(t, 1), manifestName, nil), dataName(1), nil)
	require.NoError(t, os.CopyFS(dir, folder))
	w, err := Create(t.Context(), dir)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	require.Equal(t, folder, load(t, dir))
}

func TestOnlyAFreeFolderIsWrittenTo(t *testing.T) {
	for cause, folder := range map[string]fstest.MapFS{
		"holds a finished backup already": sample(t, 1),
		`other things, such as "notes"`:   {"notes": {}},
		"which is no file of a backup":    {dataName(0): {Data: []byte("somebody's data, with our name")}},
	} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, folder))
		before := load(t, dir)
		w, err := Create(t.Context(), dir)
		if err == nil {
			err = errors.Join(w.Begin(Encode(samplePlan(1))), w.Close())
		}
		require.ErrorContains(t, err, cause)
		require.Equal(t, before, load(t, dir))
	}
	dir := t.TempDir()
	w, err := Create(t.Context(), dir)
	require.NoError(t, err)
	_, err = Create(t.Context(), dir)
	require.ErrorContains(t, err, "another dynctl")
	require.NoError(t, w.Close())
}

func TestNoRecordGetsInTwiceOrOutOfPlace(t *testing.T) {
	w, err := Create(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer w.Close()
	begin(t, w, 1)
	require.NoError(t, w.AddPage(0, pageAt("c", "a", "b")))
	for i, page := range [][]byte{pageAt("e", "b", "d"), pageAt("e", "d", "d"), pageAt("e", "e"), pageAt("", "m"), pageAt("c"), pageAt("n")} {
		require.Error(t, w.AddPage(0, page), i)
	}
	require.NoError(t, w.AddPage(0, pageAt("", "c")))
	require.Error(t, w.AddPage(0, pageAt("", "d")))
	require.ErrorContains(t, w.AddSchema(Encode(&Schema{})), "before the last page")
	require.ErrorContains(t, w.Finish(), "not complete")
}

// folderOf gives any pieces their checksums and a manifest.
func folderOf(pieces ...[]byte) fstest.MapFS {
	data, m := header(), manifest{}
	for _, piece := range pieces {
		var framed []byte
		framed, m.Sum = frame(nil, piece, m.Sum)
		data = append(data, framed...)
	}
	m.Sizes = []int64{int64(len(data))}
	last, _ := frame(nil, Encode(&m), 0)
	return fstest.MapFS{dataName(0): {Data: data}, manifestName: {Data: append(header(), last...)}}
}

// FuzzReader takes its input as each file of a backup and, since a fuzzer would never get past
// the checksums, as the pieces of one.
func FuzzReader(f *testing.F) {
	good := sample(f, 1)
	var pieces []byte
	var sum uint64
	for i := range len(good) - 1 {
		var err error
		_, sum, err = readFile(good, dataName(i), sum, func(_ *fileReader, piece []byte) error {
			pieces = codec.AppendBytes(pieces, piece)
			return nil
		})
		require.NoError(f, err)
	}
	for _, seed := range [][]byte{pieces, good[dataName(0)].Data, good[manifestName].Data} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, name := range []string{dataName(0), manifestName} {
			if contents, err := verify(with(good, name, input)); err == nil {
				records, _ := contents.Size()
				require.EqualValues(t, 2*pagesInPart, records)
			}
		}
		var pieces [][]byte
		r := codec.NewReader(input)
		for piece := r.Bytes(); piece != nil; piece = r.Bytes() {
			pieces = append(pieces, piece)
		}
		reader, err := Open(folderOf(pieces...))
		require.NoError(t, err)
		seen, znodes := map[string]bool{}, tree.New()
		_, _ = reader.Read(func(p Piece, _ int64) error {
			if p.Znodes != nil {
				chunk, err := tree.ReadChunk(p.Znodes)
				require.NoError(t, err)
				return znodes.Begin(1, 1).Graft(chunk)
			}
			for _, r := range p.Records {
				require.False(t, seen[string(r.Key)], "a record is there twice")
				seen[string(r.Key)] = true
			}
			return nil
		})
	})
}
