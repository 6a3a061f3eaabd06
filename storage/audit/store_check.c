/* audit_store(): every file on its own, and then the versions that they make. */
#include <inttypes.h>

#include "storage/audit/log_files.h"
#include "storage/audit/segment_check.h"
#include "storage/audit/view_check.h"
#include "storage/version/manifest.h"

/* Checking a version reads only digests, and takes about this share of the time. */
#define BYTES_PER_VERSION_WORK 8

struct store_pass {
    const struct folder *folder;
    struct audit_report *report;
    struct audit_meter meter;
    uint64_t done, total;
};

/* Returns whether all is well. */
static bool note_fault(struct store_pass *pass, enum status st, const struct error *err)
{
    if (st != STATUS_OK)
        VECTOR_PUSH(&pass->report->faults, *err);
    return st == STATUS_OK;
}

static void advance(struct store_pass *pass, uint64_t work)
{
    pass->done += work;
    if (pass->meter.advance != NULL)
        pass->meter.advance(pass->meter.context, pass->done, pass->total);
}

/* ---- The manifest and the log ---- */

/* The one seal whose failure is no damage. Any other trouble with the file is met elsewhere. */
static void look_at_mark(struct store_pass *pass, struct file *file, uint64_t id)
{
    char bytes[FIRST_FRAME_OFFSET - FILE_HEADER_SIZE];
    struct slice mark = slice_of(bytes, sizeof bytes);
    struct error err;
    if (file_read(file, FILE_HEADER_SIZE, bytes, sizeof bytes, READ_BLOCKING, &err) == STATUS_OK &&
        !unseal(&mark, id, FILE_HEADER_SIZE)) {
        error_format(&err, STATUS_DAMAGED, "the sync mark of \"%s\" is torn", file->path);
        VECTOR_PUSH(&pass->report->leftovers, err);
    }
}

static bool check_manifest(struct store_pass *pass, struct listing *listing)
{
    struct error err;
    if (!note_fault(pass, manifest_read_listing(pass->folder, listing, &err), &err))
        return false;
    struct file *file;
    char *path = xasprintf("%s/" MANIFEST_NAME, pass->folder->path);
    if (file_open(pass->folder->fs, path, OPEN_READ, &file, &err) == STATUS_OK) {
        look_at_mark(pass, file, 0);
        file_close(file);
    }
    free(path);
    return true;
}

/* Those before `position` are kept for replicas, or are about to be removed. */
static void check_log_files(struct store_pass *pass, uint64_t position)
{
    struct error err;
    number_list starts = {0};
    note_fault(pass, folder_list(pass->folder, LOG_SUFFIX, &starts, &err), &err);
    for (size_t i = 0; i < starts.count; i++) {
        struct file *file;
        uint64_t start = starts.items[i];
        if (folder_open_file(pass->folder, start, LOG_SUFFIX, OPEN_READ, &file, &err) != STATUS_OK)
            continue;
        look_at_mark(pass, file, start);
        if (start < position)
            note_fault(pass, log_file_check(file, start, &err), &err);
        file_close(file);
    }
    VECTOR_FREE(&starts);
}

static void check_log(struct store_pass *pass, const struct version_facts *facts)
{
    struct error err;
    struct log_pass log = {.start = facts->log_position};
    note_fault(pass, log_files_read(pass->folder, &log, &err), &err);
    pass->report->log_bytes = log.bytes;
    if (log.torn_bytes > 0) {
        error_format(&err, STATUS_DAMAGED, "the log in \"%s\" has a torn tail of %" PRIu64 " bytes",
                     pass->folder->path, log.torn_bytes);
        VECTOR_PUSH(&pass->report->leftovers, err);
    }
    check_log_files(pass, facts->log_position);
}

/* ---- Segments ---- */

static void add_ids(number_list *ids, const struct listed_version *version)
{
    for (size_t i = 0; i < version->segments.count; i++) {
        if (!version->segments.items[i].continues)
            VECTOR_PUSH(ids, version->segments.items[i].id);
    }
}

/* Those of all versions, each once. */
static segment_list open_segments(struct store_pass *pass, const struct listing *listing)
{
    number_list ids = {0};
    for (size_t i = 0; i < listing->past.count; i++)
        add_ids(&ids, &listing->past.items[i]);
    add_ids(&ids, &listing->last);
    VECTOR_SORT(&ids, compare_numbers);
    segment_list segments = {0};
    for (size_t i = 0; i < ids.count; i++) {
        struct segment *segment;
        struct error err;
        if ((i == 0 || ids.items[i] != ids.items[i - 1]) &&
            note_fault(pass, segment_open_to_look(pass->folder, ids.items[i], &segment, &err),
                       &err))
            VECTOR_PUSH(&segments, segment);
    }
    VECTOR_FREE(&ids);
    return segments;
}

static segment_list segments_of(const struct version *version)
{
    const struct history *history = history_of(version);
    segment_list segments = {0};
    for (size_t i = 0; i < history->held.count; i++)
        VECTOR_PUSH(&segments, segment_ref(history->held.items[i].segment));
    for (size_t i = 0; i < version->members.count; i++) {
        if (history_find_held(history, version->members.items[i].id) == NULL)
            VECTOR_PUSH(&segments, segment_ref(version->members.items[i].segment));
    }
    return segments;
}

/* Takes over the list. Returns whether all are sound. */
static bool check_segments(struct store_pass *pass, segment_list segments,
                           const struct secret *secret)
{
    struct audit_report *report = pass->report;
    report->segments = segments.count;
    report->bytes = segment_list_bytes(&segments);
    pass->total = report->bytes + (1 + report->snapshots) * report->bytes / BYTES_PER_VERSION_WORK;
    bool sound = true;
    for (size_t i = 0; i < segments.count; i++) {
        struct error err;
        sound &= note_fault(pass, segment_check(segments.items[i], secret, &err), &err);
        advance(pass, segments.items[i]->file_size);
    }
    segment_list_free(&segments);
    return sound;
}

/* ---- Versions ---- */

static void check_version(struct store_pass *pass, struct version *version,
                          struct audit_report *report)
{
    struct view *view = view_open(version);
    view_check(view, report);
    view_unref(view);
    advance(pass, pass->report->bytes / BYTES_PER_VERSION_WORK);
}

static void check_versions(struct store_pass *pass, struct version *last)
{
    check_version(pass, last, pass->report);
    const struct history *history = history_of(last);
    for (size_t i = 0; i < history->past.count; i++) {
        struct version *version = history->past.items[i].version;
        if (history_count_names(history, version->facts.number) == 0)
            continue;
        struct audit_report past = {0};
        check_version(pass, version, &past);
        for (size_t j = 0; j < past.faults.count; j++)
            VECTOR_PUSH(&pass->report->faults, past.faults.items[j]);
        audit_report_free(&past);
    }
}

static void check_listed(struct store_pass *pass, const struct listing *listing)
{
    const struct secret *secret = &listing->last.facts.secret;
    struct deletes *deletes = deletes_create(AUDIT_BITMAP_CACHE_SIZE);
    struct version *last;
    struct error err;
    enum status st = listing_open(listing, pass->folder, deletes, &last, &err);
    if (st == STATUS_OK) {
        if (check_segments(pass, segments_of(last), secret))
            check_versions(pass, last);
        version_unref(last);
    } else {
        /* That names only the first file that is wrong. */
        size_t faults_before = pass->report->faults.count;
        segment_list segments = open_segments(pass, listing);
        if (pass->report->faults.count == faults_before)
            note_fault(pass, st, &err);
        check_segments(pass, segments, secret);
    }
    deletes_destroy(deletes);
}

enum status audit_store(const struct folder *folder, struct audit_meter meter,
                        struct audit_report *report)
{
    struct store_pass pass = {.folder = folder, .report = report, .meter = meter};
    struct listing listing = {0};
    if (check_manifest(&pass, &listing)) {
        report->version = listing.last.facts.number;
        report->snapshots = listing.snapshots.count;
        buffer_append(&report->catalog, buffer_slice(&listing.last.catalog));
        if (listing.last.facts.logged)
            check_log(&pass, &listing.last.facts);
        check_listed(&pass, &listing);
    }
    listing_free(&listing);
    for (size_t i = 0; i < report->faults.count; i++) {
        if (report->faults.items[i].status == STATUS_IO)
            return STATUS_IO;
    }
    return report->faults.count > 0 ? report->faults.items[0].status : STATUS_OK;
}

void audit_report_free(struct audit_report *report)
{
    VECTOR_FREE(&report->faults);
    VECTOR_FREE(&report->leftovers);
    VECTOR_FREE(&report->tables);
    buffer_free(&report->catalog);
    *report = (struct audit_report){0};
}
