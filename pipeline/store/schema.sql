-- `timestamp` is stream time and `utc_time` is POSIX time, both in seconds. Positions are in source pixels.
-- Rows with `is_provisional` were flushed from the open tracks of an interrupted recording; resuming replaces them.

CREATE TABLE cameras (
    name TEXT PRIMARY KEY,
    source TEXT NOT NULL,  -- Without passwords.
    is_live INTEGER NOT NULL,  -- A camera, or a file under --realtime. Retention applies to these only.
    timezone TEXT NOT NULL,
    settings TEXT NOT NULL,  -- JSON of the latest ChainSettings: detector, flow, tracking, counting.
    fingerprint TEXT NOT NULL,  -- Hashes of a recording's files, its settings and liac's code.
    source_width INTEGER,  -- NULL before the first frame.
    source_height INTEGER,
    scale INTEGER,
    next_frame_index INTEGER NOT NULL DEFAULT 0,  -- The records of all earlier frames are committed.
    next_track_id INTEGER NOT NULL DEFAULT 1,
    is_complete INTEGER NOT NULL DEFAULT 0,
    intersection_id INTEGER,
    deleted_before_utc_time REAL NOT NULL DEFAULT 0,  -- Retention has deleted the detail before this time.
    counting_changed_utc_time REAL NOT NULL DEFAULT 0  -- When the lines, zones or calibration last changed.
) STRICT;

-- Video that was analyzed. Within a row, UTC time and the offset in the source file advance with stream time.
CREATE TABLE intervals (
    camera TEXT NOT NULL,
    timestamp REAL NOT NULL,
    utc_time REAL NOT NULL,
    duration_s REAL NOT NULL,
    frame_index INTEGER NOT NULL,
    source_file TEXT,
    source_offset_s REAL,
    source_width INTEGER NOT NULL,
    source_height INTEGER NOT NULL,
    PRIMARY KEY (camera, timestamp)
) STRICT, WITHOUT ROWID;

-- Files of a recording that were damaged and skipped.
CREATE TABLE source_errors (
    camera TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (camera, message)
) STRICT;

-- High-volume records, as the bytes of a structured array of the type `kind`: FrameObject and TrackPoint
-- (recordings only) and TrajectoryPoint. The times are the minimum and maximum within the block.
CREATE TABLE record_blocks (
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,
    timestamp REAL NOT NULL,
    utc_time REAL NOT NULL,
    end_utc_time REAL NOT NULL,
    is_provisional INTEGER NOT NULL DEFAULT 0,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX record_blocks_by_time ON record_blocks (camera, kind, end_utc_time);

CREATE TABLE tracks (
    camera TEXT NOT NULL,
    track_id INTEGER NOT NULL,
    frame_index INTEGER NOT NULL,
    timestamp REAL NOT NULL,
    utc_time REAL NOT NULL,
    duration_s REAL NOT NULL,
    speed_mps REAL,
    length_m REAL,
    size_class TEXT NOT NULL,
    is_provisional INTEGER NOT NULL DEFAULT 0,
    UNIQUE (camera, track_id)
) STRICT;
CREATE INDEX tracks_by_time ON tracks (camera, utc_time);

CREATE TABLE crossings (
    camera TEXT NOT NULL,
    track_id INTEGER NOT NULL,
    frame_index INTEGER NOT NULL,
    timestamp REAL NOT NULL,
    utc_time REAL NOT NULL,
    line TEXT NOT NULL,
    direction TEXT NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    width REAL NOT NULL,
    height REAL NOT NULL,
    speed_mps REAL,
    length_m REAL,
    size_class TEXT NOT NULL,
    source_file TEXT,
    source_offset_s REAL,
    is_provisional INTEGER NOT NULL DEFAULT 0,
    UNIQUE (camera, track_id, line, timestamp)
) STRICT;
CREATE INDEX crossings_by_camera_time ON crossings (camera, utc_time);
CREATE INDEX crossings_by_time ON crossings (utc_time);

-- All crossings ever counted, including those that retention deleted.
CREATE TABLE crossing_totals (
    camera TEXT NOT NULL,
    line TEXT NOT NULL,
    direction TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (camera, line, direction)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER add_crossing AFTER INSERT ON crossings BEGIN
    INSERT INTO crossing_totals VALUES (new.camera, new.line, new.direction, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER retract_crossing AFTER DELETE ON crossings WHEN old.is_provisional BEGIN
    UPDATE crossing_totals SET count = count - 1 WHERE (camera, line, direction) = (old.camera, old.line, old.direction);
END;

CREATE TABLE movements (
    camera TEXT NOT NULL,
    track_id INTEGER NOT NULL,
    frame_index INTEGER NOT NULL,
    timestamp REAL NOT NULL,
    utc_time REAL NOT NULL,
    origin TEXT NOT NULL,  -- Line names; '' where the track is unassigned.
    destination TEXT NOT NULL,
    movement TEXT NOT NULL,  -- 'NBL', 'a to b' or 'unassigned'.
    speed_mps REAL,
    length_m REAL,
    size_class TEXT NOT NULL,
    is_provisional INTEGER NOT NULL DEFAULT 0,
    UNIQUE (camera, track_id, timestamp)
) STRICT;
CREATE INDEX movements_by_time ON movements (camera, utc_time);

CREATE TABLE zone_visits (
    camera TEXT NOT NULL,
    track_id INTEGER NOT NULL,
    frame_index INTEGER NOT NULL,
    timestamp REAL NOT NULL,
    utc_time REAL NOT NULL,
    zone TEXT NOT NULL,
    dwell_s REAL NOT NULL,
    size_class TEXT NOT NULL,
    is_provisional INTEGER NOT NULL DEFAULT 0,
    UNIQUE (camera, track_id, zone, timestamp)
) STRICT;
CREATE INDEX zone_visits_by_time ON zone_visits (camera, utc_time);

CREATE TABLE events (
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,
    zone TEXT NOT NULL DEFAULT '',
    track_id INTEGER NOT NULL DEFAULT 0,  -- 0 for an event without a track.
    frame_index INTEGER NOT NULL,
    timestamp REAL NOT NULL,
    utc_time REAL NOT NULL,
    end_timestamp REAL,  -- NULL while the event lasts.
    end_utc_time REAL,
    snapshot TEXT,
    clip TEXT,
    UNIQUE (camera, kind, zone, track_id, timestamp)
) STRICT;
CREATE INDEX events_by_camera_time ON events (camera, utc_time);
CREATE INDEX events_by_time ON events (utc_time);
CREATE INDEX open_events ON events (camera) WHERE end_utc_time IS NULL;

-- What retention deleted from crossings, movements and zone_visits, per 15 minutes. A count is the sum of this table
-- and the remaining detail.
CREATE TABLE interval_totals (
    camera TEXT NOT NULL,
    utc_time REAL NOT NULL,  -- Start of the interval.
    kind TEXT NOT NULL,  -- The table of the deleted rows.
    name TEXT NOT NULL,  -- The line, origin or zone.
    qualifier TEXT NOT NULL,  -- The direction, the destination or ''.
    size_class TEXT NOT NULL,
    count INTEGER NOT NULL,
    value_count INTEGER NOT NULL,  -- Rows with a known speed_mps, or dwell_s for a zone.
    value_sum REAL NOT NULL,
    PRIMARY KEY (camera, utc_time, kind, name, qualifier, size_class)
) STRICT, WITHOUT ROWID;
