package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

const (
	// RecordBytesMax leaves room for the framing within the server's 16 MiB.
	RecordBytesMax = 15 << 20
	// surveyBytes is how much of a pipe's CSV decides its layout and types.
	surveyBytes = 8 << 20
	// StandardInput is the name that stands for it.
	StandardInput = "-"
)

// Reader opens files under one set of options.
type Reader struct {
	settings
	stdin *os.File
	// textColumns has a file in which each is text.
	textColumns map[string]string
	// Notice is told what a user should know of how a file is read.
	Notice func(text string)
	// Checked is told how many of a regular file's bytes have been checked.
	Checked func(name string, done, total int64)
}

// NewReader fails if an option is invalid.
func NewReader(o Options, stdin *os.File) (*Reader, error) {
	s, err := o.parse()
	return &Reader{settings: s, stdin: stdin, textColumns: map[string]string{}, Notice: func(string) {}, Checked: func(string, int64, int64) {}}, err
}

// File is an input that has passed its check.
type File struct {
	// Name is for messages.
	Name string
	// Records is -1 for a pipe, unless it ended within what was checked.
	Records int64

	reader  *Reader
	source  source
	format  format
	charset charset
	table   *table
	// rest is all of a pipe's bytes, those that were checked included.
	rest        *bufio.Reader
	removeSpool func()
}

// Emit takes a record, which is valid during the call, and its line or row in the file.
type Emit func(record []byte, place int64) error

// Open checks a file: all of it, or of a pipe as much as is needed to read it.
func (r *Reader) Open(ctx context.Context, name string) (*File, error) {
	f := &File{Name: name, Records: -1, reader: r, source: source{path: name}}
	if name == StandardInput {
		f.Name, f.source = "standard input", source{file: r.stdin}
	}
	if err := f.check(ctx); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	if f.source.isRegular() {
		f.source.close()
	}
	return f, nil
}

// Close releases what the file still holds.
func (f *File) Close() {
	if f.source.close(); f.removeSpool != nil {
		f.removeSpool()
		f.removeSpool = nil
	}
}

// MayEndEarly says that the file would not show it if its writer had died within a record.
func (f *File) MayEndEarly() bool { return f.table != nil && !f.source.isRegular() }

// Place names what Emit was given.
func (f *File) Place(place int64) string {
	if f.format == parquetFormat {
		return fmt.Sprintf("%s: row %d", f.Name, place)
	}
	return fmt.Sprintf("%s: line %d", f.Name, place)
}

func (f *File) notice(format string, args ...any) {
	f.reader.Notice(f.Name + ": " + fmt.Sprintf(format, args...))
}

func (f *File) checked(read int64) {
	if f.source.isRegular() {
		f.reader.Checked(f.Name, read, f.source.size())
	}
}

func (f *File) check(ctx context.Context) error {
	if _, err := f.source.open(); err != nil {
		return err
	}
	data, compressed, err := f.source.inflated(ctx, f.checked)
	if err != nil {
		return err
	}
	if f.format, err = f.binaryFormat(data); err != nil {
		return err
	}
	if f.format == parquetFormat {
		if compressed || !f.source.isRegular() {
			if f.removeSpool, err = f.source.spool(data); err != nil {
				return err
			}
		}
		return f.checkParquet(ctx)
	}
	f.charset = charsetOf(data, f.reader.encoding)
	if f.format, err = f.textFormat(data); err != nil {
		return err
	}
	again := func() (io.Reader, error) {
		data, _, err := f.source.inflated(ctx, f.checked)
		return data, err
	}
	if !f.source.isRegular() {
		if f.rest = data; f.format == jsonFormat {
			return nil
		}
		if again, err = f.holdHead(); err != nil {
			return err
		}
	}
	return f.checkText(again)
}

// errHeadEnds stands in for the end of a pipe that goes on beyond what is checked.
var errHeadEnds = errors.New("the end of what is checked")

type headEnd struct{}

func (headEnd) Read([]byte) (int, error) { return 0, errHeadEnds }

// holdHead returns what reads the start of a pipe, any number of times.
func (f *File) holdHead() (func() (io.Reader, error), error) {
	head, err := io.ReadAll(io.LimitReader(f.rest, surveyBytes))
	f.rest = bufio.NewReader(io.MultiReader(bytes.NewReader(head), f.rest))
	return func() (io.Reader, error) {
		if len(head) < surveyBytes {
			return bytes.NewReader(head), nil
		}
		return io.MultiReader(bytes.NewReader(head), headEnd{}), nil
	}, err
}

// checkText tries Windows-1252 on a file that is not UTF-8 and names no encoding.
func (f *File) checkText(again func() (io.Reader, error)) error {
	err := f.survey(again)
	if _, notUTF8 := errors.AsType[*encodingError](err); notUTF8 && f.charset.assumed {
		f.charset = western()
		retryErr := f.survey(again)
		if _, doubtful := errors.AsType[*encodingError](retryErr); doubtful || !f.charset.sawWord {
			return err
		}
		f.notice("it is not UTF-8, and is read as Windows-1252; --encoding names another")
		err = retryErr
	}
	if err == nil && f.table != nil {
		f.table.explain()
		f.table.share(f.reader.textColumns, f.Name)
	}
	if err == nil && f.Records == 0 {
		f.notice("it has no records")
	}
	return err
}

func (f *File) survey(again func() (io.Reader, error)) error {
	data, err := again()
	if err != nil {
		return err
	}
	if f.format != jsonFormat {
		f.table = &table{settings: &f.reader.settings, charset: &f.charset, notice: f.notice}
		f.Records, err = f.table.survey(f.charset.decode(data), f.format == tsvFormat)
		return err
	}
	f.Records = 0
	var advice string
	err = readJSON(f.charset.decode(data), &f.charset, f.reader.skipLines, func(record []byte, _ int64) error {
		if f.Records++; f.Records == 1 {
			advice = unwrapAdvice(record)
		}
		return nil
	})
	if err == nil && f.Records == 1 && advice != "" {
		f.notice("it is one object, and so one row; %s", advice)
	}
	return err
}

// Read gives each record to emit, in order. It may be called once, after all files are open.
func (f *File) Read(ctx context.Context, emit Emit) error {
	defer f.Close()
	var records int64
	var emitErr error
	err := f.read(ctx, func(record []byte, place int64) error {
		records, emitErr = records+1, emit(record, place)
		return emitErr
	})
	switch {
	case emitErr != nil:
		return emitErr
	case err != nil:
		return fmt.Errorf("%s: %w", f.Name, err)
	case f.Records >= 0 && records != f.Records:
		return fmt.Errorf("%s: %w", f.Name, errChanged)
	}
	return nil
}

func (f *File) read(ctx context.Context, emit Emit) error {
	data := f.rest
	if f.source.isRegular() {
		gained, err := f.source.open()
		if err != nil {
			return err
		}
		if gained > 0 {
			f.notice("the %d bytes that it has gained since it was checked are not sent", gained)
		}
		if f.format == parquetFormat {
			_, err := readParquet(ctx, f.source.section(), emit)
			return err
		}
		if data, _, err = f.source.inflated(ctx, func(int64) {}); err != nil {
			return err
		}
	}
	if f.format == jsonFormat {
		return readJSON(f.charset.decode(data), &f.charset, f.reader.skipLines, emit)
	}
	f.table.agree(f.reader.textColumns)
	return f.table.read(f.charset.decode(data), emit)
}

const webPage = "it is a web page; if a download gave it in place of the data, fetch that again"

// foreign has the starts of files that people mistake for ones that can be sent.
var foreign = []struct{ magic, advice string }{
	{"PK\x03\x04", "it is a workbook or a ZIP archive; save the sheet as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0", "it is an Excel workbook; save the sheet as CSV"},
	{"BZh91AY", "it is compressed with bzip2; pipe it in through bzcat"},
	{"\xfd7zXZ", "it is compressed with xz; pipe it in through xzcat"},
	{"Obj\x01", "it is an Avro container; convert it to Parquet or JSON Lines"},
	{"<!DOCTYPE", webPage},
	{"<!doctype", webPage},
	{"<html", webPage},
	{"<?xml", "it is XML; convert it to JSON Lines or CSV"},
	{"ARROW1", "it is an Arrow file; convert it to Parquet"},
	{"PARE\x1c", "it is encrypted Parquet; decrypt it first"},
}

// binaryFormat returns what --format or a file's first bytes say, if they do.
func (f *File) binaryFormat(data *bufio.Reader) (format, error) {
	for _, kind := range foreign {
		if startsWith(data, []byte(kind.magic)) {
			return 0, errors.New(kind.advice)
		}
	}
	// The magic alone could be the name of a column. A page or the footer follows it.
	if f.reader.format == unknownFormat && (startsWith(data, []byte("PAR1\x15")) || formatNamed(f.source.path) == parquetFormat) {
		return parquetFormat, nil
	}
	return f.reader.format, nil
}

func formatNamed(path string) format {
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst")
	return formats[strings.TrimPrefix(filepath.Ext(name), ".")]
}

// IsDataName says that a name ends as those of the formats do.
func IsDataName(path string) bool { return formatNamed(path) != unknownFormat }

// textFormat goes by the first characters where those are certain, and then by the name.
func (f *File) textFormat(data *bufio.Reader) (format, error) {
	start, named := f.charset.firstCharacters(data), formatNamed(f.source.path)
	switch {
	case start == "``":
		return 0, errors.New("line 1: it starts with Markdown's code fence; remove the lines with ```")
	case f.format != unknownFormat:
		return f.format, nil
	case start == `{"` || start == "[{":
		return jsonFormat, nil
	case named != unknownFormat:
		return named, nil
	case strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") || start == "//" || start == "/*":
		return jsonFormat, nil
	}
	return csvFormat, nil
}

// excerpt quotes the start of a user's text for a message.
func excerpt(text []byte) string {
	const bytesMax = 60
	if len(text) <= bytesMax {
		return fmt.Sprintf("%q", text)
	}
	end := bytesMax
	for end > bytesMax-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%q...", text[:end])
}
