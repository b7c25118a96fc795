#include "live/team.h"

#include <stdlib.h>

static bool line_up(const rw_comm *team, uint32_t root, rw_group *group) {
    const rw_card *cards = team->endpoint->cards;
    rw_seat *seats = RW_NEW(rw_seat, team->members);
    for (uint32_t i = 0; seats && i < team->members; i++)
        seats[i].host = (uint32_t)cards[team->ranks[(root + i) % team->members]].host;
    bool made = seats && rw_group_init(group, seats, team->members);
    free(seats);
    return made;
}

const rw_group *rw_team_group(rw_comm *team, uint32_t root) {
    if (root && root != team->rooted_at) {
        rw_group_free(&team->rooted);
        team->rooted_at = line_up(team, root, &team->rooted) ? root : 0;
    }
    return !root ? &team->group : team->rooted_at ? &team->rooted : NULL;
}

bool rw_team_form(rw_comm *team, rw_endpoint *e, uint64_t id, uint32_t *ranks, uint32_t members) {
    team->endpoint = e;
    team->id = team->lineage = id;
    team->ranks = ranks;
    team->members = ranks ? members : 0;
    TAILQ_INIT(&team->collectives);
    TAILQ_INIT(&team->transfers);
    TAILQ_INIT(&team->finished);
    for (uint32_t i = 0; i < team->members; i++) {
        if (ranks[i] == e->settings.rank)
            team->member = i;
        if (rw_fate_of(e, ranks[i]) == RW_PEER_DEAD)
            (void)rw_live_fail(&team->failure, RW_COMM_LOST, "rank %u is dead or cut off",
                               ranks[i]);
    }
    const rw_map_entry *heard = rw_map_find(&e->closed, id);
    if (heard && heard->pointer)
        team->failure = *(const rw_live_fault *)heard->pointer;
    return ranks && line_up(team, 0, &team->group) && RW_PUSH(e->teams, team);
}

static void close_mail(const rw_comm *team) {
    rw_endpoint *e = team->endpoint;
    rw_map_add(&e->closed, team->id); /* Without it, late messages only take up memory. */
    for (size_t i = 0; i < e->met.count; i++)
        rw_mailbox_forget(&e->met.items[i]->mailbox, team->id);
}

/* This rank's farewell could otherwise reach a peer ahead of the news, and be taken for the cause.
 */
static void repeat_failure(const rw_comm *team) {
    rw_notice notice = {RW_NOTICE_FAILURE, team->id, .value = RW_NONE, .fault = team->failure};
    for (uint32_t i = 0; i < team->members; i++)
        if (team->endpoint->peers[team->ranks[i]])
            rw_tell_rank(team->endpoint, team->ranks[i], &notice);
}

void rw_team_disband(rw_comm *team) {
    rw_endpoint *e = team->endpoint;
    if (!TAILQ_EMPTY(&team->collectives) || !TAILQ_EMPTY(&team->transfers))
        rw_team_abort(team);
    else if (team->failure.code)
        repeat_failure(team);
    close_mail(team);
    for (rw_comm_work *work = TAILQ_FIRST(&team->finished), *next; work; work = next) {
        next = TAILQ_NEXT(work, in_list);
        rw_work_free(work);
    }
    for (size_t i = 0; i < e->teams.count; i++)
        if (e->teams.items[i] == team)
            e->teams.items[i] = e->teams.items[--e->teams.count];
    rw_group_free(&team->group);
    rw_group_free(&team->rooted);
    free(team->transfers_begun.entries);
    free(team->scratch);
    free(team->ranks);
}

bool rw_team_has(const rw_comm *team, uint32_t rank) {
    for (uint32_t i = 0; i < team->members; i++)
        if (team->ranks[i] == rank)
            return true;
    return false;
}

bool rw_team_advance(rw_comm *team) {
    bool more = false;
    for (rw_comm_work *work = TAILQ_FIRST(&team->transfers), *next; work && !team->failure.code;
         work = next) {
        next = TAILQ_NEXT(work, in_list);
        more |= rw_work_advance(work);
    }
    return (!TAILQ_EMPTY(&team->collectives) && rw_work_advance(TAILQ_FIRST(&team->collectives))) ||
           more;
}

static void time_out(rw_comm *team, const rw_comm_work *work) {
    uint32_t awaited = rw_lane_awaited(&work->direct);
    for (uint32_t i = 0; work->pass.lanes && i < work->pass.schedule.lanes; i++)
        awaited = RW_MIN(awaited, rw_lane_awaited(&work->pass.lanes[i]));
    const rw_live_settings *settings = &team->endpoint->settings;
    rw_live_fault fault;
    (void)rw_live_fail(&fault, RW_COMM_TIMEOUT, "%s timed out on rank %u after %s",
                       rw_call_name(work->call.kind), settings->rank,
                       rw_spell_time(settings->timeout).text);
    if (awaited != RW_NONE)
        rw_append(fault.text, sizeof fault.text, ", waiting for rank %u", awaited);
    rw_team_give_up(team, &fault, RW_NONE);
}

/* In each list, the first has the earliest deadline. */
void rw_team_check_deadlines(rw_comm *team, rw_time now) {
    const rw_work_list *lists[] = {&team->collectives, &team->transfers};
    for (size_t i = 0; i < RW_LENGTH(lists); i++)
        if (!TAILQ_EMPTY(lists[i]) && TAILQ_FIRST(lists[i])->deadline <= now)
            time_out(team, TAILQ_FIRST(lists[i]));
}

void rw_team_fail(rw_comm *team, const rw_live_fault *fault) {
    if (team->failure.code)
        return;
    team->failure = *fault;
    close_mail(team);
    while (!TAILQ_EMPTY(&team->collectives))
        rw_work_finish(TAILQ_FIRST(&team->collectives), fault);
    while (!TAILQ_EMPTY(&team->transfers))
        rw_work_finish(TAILQ_FIRST(&team->transfers), fault);
}

void rw_tell_rank(rw_endpoint *e, uint32_t rank, const rw_notice *notice) {
    rw_live_peer *peer = rank == e->settings.rank ? NULL : rw_endpoint_peer(e, rank);
    if (peer && peer->fate == RW_PEER_PRESENT)
        rw_mailbox_notify(&peer->mailbox, notice);
}

void rw_team_give_up(rw_comm *team, const rw_live_fault *fault, uint32_t leaver) {
    if (team->failure.code)
        return;
    rw_notice notice = {RW_NOTICE_FAILURE, team->id, .value = leaver, .fault = *fault};
    for (uint32_t i = 0; i < team->members; i++)
        rw_tell_rank(team->endpoint, team->ranks[i], &notice);
    rw_team_fail(team, fault);
}

void rw_team_miss(rw_comm *team, uint32_t rank) {
    rw_live_fault fault;
    (void)rw_live_fail(&fault, RW_COMM_LOST, "rank %u has left the job", rank);
    rw_team_give_up(team, &fault, rank);
}

static void blame_self(rw_comm *team, rw_comm_code code, const char *deed) {
    rw_live_fault fault;
    (void)rw_live_fail(&fault, code, "rank %u %s", team->endpoint->settings.rank, deed);
    rw_team_give_up(team, &fault, RW_NONE);
}

void rw_team_abort(rw_comm *team) {
    blame_self(team, RW_COMM_ABORTED, "aborted the communicator");
}

void rw_team_lack_memory(rw_comm *team) {
    blame_self(team, RW_COMM_SYSTEM, "is out of memory");
}
