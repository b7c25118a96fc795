#include "engine/flow/network.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "transport/mechanisms.h"

bool rw_network_init(rw_network *network, const rw_model *model) {
    *network = (rw_network){
        .model = model,
        .builder = {.links = &network->links},
        .finder = {&network->links, &model->routes, .spreader = {.links = &network->links}},
        .sharing = {&network->event_list, .solver = {.links = &network->links}},
        .convergence =
            rw_convergence_for(&model->routes, &model->faults, model->network.convergence),
        .next_fault = rw_next_fault_change(&model->faults, -1),
        .failures = RW_NEW(rw_failure, model->workload.job_count)};
    /* A SHARP tree loads one of a switch's equivalent links, and so sets it apart. */
    bool all_spread = rw_spreads_every_connection(model) && !model->sharp.streams.count;
    return rw_links_init(&network->links, model, all_spread) && network->failures;
}

void rw_network_free(rw_network *network) {
    rw_event_list_free(&network->event_list);
    rw_links_free(&network->links);
    rw_builder_free(&network->builder);
    rw_path_finder_free(&network->finder);
    rw_sharing_free(&network->sharing);
    rw_convergence_free(&network->convergence);
    rw_excess_cache_free(&network->excesses);
    free(network->sources.items);
    free(network->vacant.items);
    free(network->failures);
}

bool rw_network_add_source(rw_network *network, rw_traffic_source *source) {
    /* Reserving room in `vacant` now means that removing a source cannot fail. */
    if (!network->vacant.count && !(RW_RESERVE(network->vacant, network->sources.count + 1) &&
                                    RW_PUSH(network->sources, NULL)))
        return false;
    source->task =
        (rw_task){.due = RW_NEVER,
                  .number = network->vacant.count ? network->vacant.items[--network->vacant.count]
                                                  : (uint32_t)network->sources.count - 1,
                  .tenant = source->job % network->model->network.switching.tenants};
    source->retry_at = RW_NEVER;
    network->sources.items[source->task.number] = source;
    return true;
}

void rw_network_remove_source(rw_network *network, rw_traffic_source *source) {
    free(source->task.profile);
    network->sources.items[source->task.number] = NULL;
    network->vacant.items[network->vacant.count++] = source->task.number;
}

rw_profile_draft rw_network_begin_profile(rw_network *network, const rw_traffic_source *source) {
    return (rw_profile_draft){&network->builder, &network->finder, source->avoids_dead_paths,
                              .summary = {.epoch = network->epoch}};
}

rw_load_profile *rw_network_finish_profile(rw_network *network, rw_profile_draft *draft) {
    rw_load_profile *profile = rw_draft_finish(draft);
    network->lossy |= draft->summary.lossy;
    if (profile)
        rw_sharing_find_solo_rates(&network->sharing, profile);
    return profile;
}

static bool build_profile(rw_network *network, rw_traffic_source *source) {
    free(source->task.profile);
    source->task.profile = NULL;
    source->task.profile = source->ops->build_profile(source->owner, source);
    network->event_list.out_of_memory |= !source->task.profile;
    return source->task.profile;
}

static void await_retry(rw_network *network, rw_traffic_source *source) {
    const uint32_t *nics = source->task.profile->failing_nics;
    const rw_transport *transport =
        rw_model_transport(network->model, &network->excesses, nics[0], nics[1]);
    network->event_list.out_of_memory |= network->excesses.out_of_memory;
    source->retry_at = network->event_list.now + rw_timeout_after(transport, source->timeouts);
    rw_event_list_add(&network->event_list, source->retry_at, RW_EVENT_RETRY, source->task.number);
}

void rw_network_begin_operation(rw_network *network, rw_traffic_source *source,
                                const rw_flow_operation *operation, uint32_t phases) {
    const rw_flow_hooks *hooks = network->hooks;
    source->task.sending = 0;
    source->hooked = (rw_hooked){
        hooks ? hooks->on_begin(hooks->context, operation, network->event_list.now) : RW_NONE,
        operation->runs, .phases = phases};
}

rw_time rw_network_end_operation(rw_network *network, rw_traffic_source *source, rw_time end,
                                 rw_time latency) {
    const rw_hooked *hooked = &source->hooked;
    if (hooked->number == RW_NONE)
        return 0;
    rw_time lag = RW_MAX(hooked->lag, -latency), sending = source->task.sending;
    network->hooks->on_end(
        network->hooks->context, hooked->number,
        &(rw_flow_outcome){network->event_list.now, end + lag, sending, hooked->busy - sending,
                           fmax((double)sending - hooked->solo_time, 0), hooked->losses});
    return lag;
}

double rw_share_done(const rw_traffic_source *source, rw_time now) {
    const rw_task *task = &source->task;
    double sent = task->on_links ? task->rate * (double)(now - task->since) : 0;
    return (source->hooked.phase + 1 - fmax(task->left - sent, 0) / source->hooked.runs) /
           source->hooked.phases;
}

/* Asks the hooks how the task is to go on. False if it is never to end. */
static bool correct(rw_network *network, rw_traffic_source *source, bool *is_spared) {
    rw_time now = network->event_list.now;
    source->task.efficiency = 1;
    if (source->hooked.number == RW_NONE)
        return true;
    rw_flow_correction correction = network->hooks->on_change(
        network->hooks->context, source->hooked.number, rw_share_done(source, now), now);
    source->task.efficiency = correction.efficiency;
    source->task.speedup = correction.speedup;
    source->task.ignores_others = correction.ignores_others;
    source->task.is_mouse = correction.is_mouse;
    source->hooked.lag += correction.lag;
    source->hooked.overlaps_runs = correction.overlaps_runs;
    source->failed = correction.stalls;
    network->busy -= correction.stalls;
    *is_spared = correction.is_spared;
    const rw_load_profile *profile = source->task.profile;
    bool avoids = correction.knows_dead_paths || (correction.is_spared && !profile->blocked);
    if (correction.stalls || !avoids || !profile->needs_retry)
        return !correction.stalls;
    source->avoids_dead_paths = true;
    return build_profile(network, source);
}

static void finish(rw_network *network, rw_traffic_source *source) {
    assert(source->busy && network->busy > 0);
    assert(!source->task.on_links && source->task.left == 0);
    source->busy = false;
    network->busy--;
    network->last_activity = network->event_list.now;
    source->hooked.phase++;
    source->hooked.busy += network->event_list.now;
    source->hooked.solo_time += source->hooked.runs / source->task.profile->solo_rate;
    source->hooked.losses.tails += (float)(source->hooked.runs * source->task.profile->lost_tails);
    source->hooked.losses.repairs +=
        (float)(source->hooked.runs * source->task.profile->lost_repairs);
    source->ops->on_done(source->owner, source);
}

/* Until when the task's later packets would reveal a loss that begins now. Where switches spread
 * packets and soon avoid the dead cable, a message's last one is seldom among the few that are
 * lost. */
static rw_time revealing_until(const rw_network *network, const rw_traffic_source *source) {
    const rw_network_settings *settings = &network->model->network;
    const rw_load_profile *profile = source->task.profile;
    double left = source->steps ? fmin(source->task.left, 1.0 / source->steps) : source->task.left;
    rw_time time = profile->loses_tail ? 0 : (rw_time)fmin(left * profile->send_time, RW_DAY);
    if (!profile->loses_much && settings->switching.forwarding->fluid.spreads &&
        rw_converges_promptly(settings))
        time = RW_MAX(time, settings->convergence + 1);
    return network->event_list.now + time;
}

/* Decides how a task goes on, once it is off the links and its profile is current. A message keeps
 * sending on its live paths, but cannot end while some of it is lost. A collective stops, since its
 * next steps need the lost bytes. */
static void resume(rw_network *network, rw_traffic_source *source) {
    rw_task *task = &source->task;
    rw_time now = network->event_list.now;
    bool is_spared = false;
    if (!correct(network, source, &is_spared))
        return;
    const rw_load_profile *profile = task->profile;
    if (profile->needs_retry && source->retry_at == RW_NEVER) {
        source->sending_until = is_spared ? RW_NEVER : revealing_until(network, source);
        source->timeouts = 0;
        await_retry(network, source);
    }
    if (!profile->needs_retry &&
        (now < source->sending_until || network->model->network.transport.gap_detection))
        source->retry_at = RW_NEVER;
    source->stopped =
        source->retry_at != RW_NEVER && (source->stopped || profile->blocked || source->steps);
    if (source->stopped)
        return;
    if (task->left > 0)
        rw_sharing_enter(&network->sharing, task);
    else if (source->retry_at == RW_NEVER)
        finish(network, source);
}

void rw_network_start_task(rw_network *network, rw_traffic_source *source, uint32_t times) {
    assert(!source->busy);
    source->busy = true;
    source->task.left = times;
    source->hooked.busy -= network->event_list.now;
    network->busy++;
    network->only_waits = false;
    if ((source->task.profile && source->task.profile->epoch == network->epoch &&
         !source->task.profile->needs_retry) ||
        build_profile(network, source))
        resume(network, source);
}

void rw_network_halt(rw_network *network) {
    for (size_t i = 0; i < network->sources.count; i++)
        if (network->sources.items[i])
            rw_sharing_leave(&network->sharing, &network->sources.items[i]->task);
}

void rw_network_on_done(rw_network *network, uint32_t number) {
    rw_traffic_source *source = network->sources.items[number];
    if (!source || source->task.due != network->event_list.now)
        return;
    rw_sharing_leave(&network->sharing, &source->task);
    source->task.left = 0;
    if (source->retry_at == RW_NEVER)
        finish(network, source);
}

void rw_network_on_retry(rw_network *network, uint32_t number) {
    rw_traffic_source *source = network->sources.items[number];
    if (!source || source->retry_at != network->event_list.now)
        return;
    network->last_activity = network->event_list.now;
    network->only_waits = false;
    rw_sharing_leave(&network->sharing, &source->task);
    if (source->task.profile->needs_retry && !source->avoids_dead_paths) {
        source->avoids_dead_paths = true;
        if (!build_profile(network, source))
            return;
    }
    if (!source->task.profile->needs_retry) {
        source->retry_at = RW_NEVER;
    } else if (++source->timeouts <= network->model->network.transport.retries) {
        await_retry(network, source);
    } else {
        assert(network->busy > 0);
        source->failed = true;
        source->retry_at = RW_NEVER;
        network->busy--;
        rw_note_failure(&network->failures[source->job], network->event_list.now,
                        source->task.profile->failing_nics[0],
                        source->task.profile->failing_nics[1], false);
        return;
    }
    resume(network, source);
}

rw_time rw_network_next_change(const rw_network *network) {
    return RW_MIN(network->next_fault, network->convergence.next_change);
}

/* Whether nothing but its timeout can make the source go on, whatever becomes of its paths. */
static bool waits_for_timeout(const rw_network *network, const rw_traffic_source *source) {
    return source->retry_at != RW_NEVER && !source->task.on_links &&
           network->event_list.now >= source->sending_until &&
           !network->model->network.transport.gap_detection;
}

rw_status rw_network_on_change(rw_network *network, rw_diag *diag) {
    rw_network_halt(network);
    RW_TRY(rw_converge(&network->convergence, network->event_list.now, diag));
    rw_links_apply_faults(&network->links, network->event_list.now);
    rw_spreader_clear_cache(&network->finder.spreader);
    network->finder.routes = network->convergence.current;
    network->next_fault = rw_next_fault_change(&network->model->faults, network->event_list.now);
    network->epoch++;
    size_t waiting = 0;
    for (size_t i = 0; i < network->sources.count; i++) {
        rw_traffic_source *source = network->sources.items[i];
        if (source && source->busy && !source->failed && !source->task.on_links &&
            build_profile(network, source))
            resume(network, source);
    }
    for (size_t i = 0; i < network->sources.count; i++)
        waiting +=
            network->sources.items[i] && waits_for_timeout(network, network->sources.items[i]);
    network->only_waits = waiting == network->busy;
    return RW_OK;
}
