package disk

// reserve is a file of zeros that is deleted when the disk is full. Compaction
// must write before it can delete, so without it a disk that filled up with the
// log's own garbage would stay full.
type reserve struct {
	reserved int64
	refused  bool // there was no room for more, so wait for the next segment
}

// fillReserve keeps about two segments' worth, or less beside a small log.
func (l *log) fillReserve() {
	want := min(l.size(), 2*l.segmentSize())
	if l.reserved > 2*want {
		l.releaseReserve()
	}
	if l.refused || l.reserved >= want-want/4 {
		return
	}
	file, err := l.fs.Edit(l.path(reserveName))
	if l.refused = err != nil; l.refused {
		return
	}
	defer file.Close()
	want = min(want, l.reserved+stepBytes)
	zeros := make([]byte, min(want-l.reserved, bufferSize))
	for at := l.reserved; at < want; at += bufferSize {
		if _, err := file.WriteAt(zeros[:min(want-at, bufferSize)], at); err != nil {
			l.refused = true
			_ = file.Truncate(l.reserved) // the log needs that room more
			return
		}
	}
	l.reserved = want
}

func (l *log) releaseReserve() {
	_ = l.fs.Remove(l.path(reserveName)) // it may not be there
	l.reserved = 0
}
