// The page's own types. `Api` is generated from the server's models by `make lint`.

/** A sheet as its screens get it. `questions` are those that are not removed. */
type OpenSheet = { name: string; path: string; file: Api.SheetFile; state: Api.SheetState; questions: Api.PlanQuestion[] };
type Query = Record<string, string>;
type ScreenProps = { sheet: OpenSheet; query: Query };
type Resource<T> = { data?: T; error?: string; path?: string };
type Children = import("preact").ComponentChildren;
type Ref<T> = { current: T };
type Action<T = void> = (value: T) => unknown;
/** Takes some keys' new values, or a function from the old item to those. */
type Edit<T> = (changes: Partial<T> | ((old: T) => Partial<T>)) => void;

/** The server's cell, or one that the user has given and the server has not described yet. */
type Cell = Partial<Omit<Api.ShownCell, "source">> & {
  values: string[];
  places?: Span[];
  source?: Api.ShownCell["source"] | "edit";
};
type Cells = Record<string, Cell | null>;
type Row = Omit<Api.ShownRow, "cells"> & { cells: Cells };
type Span = [number, number] | null;
type Mark = { start: number; end: number; name: string; colour: string; question?: string };
/** Words that were picked from a text, with their span if they are one run. */
type Picked = { value: string; span: Span };
/** What a pick goes to: a field, or a cell of a table. */
type Target = { id?: string; row?: number; column?: string };
/** A file, with its path inside any folder that was chosen. */
type ChosenFile = { file: File; path: string };
/** Answers on their way. The `revision` is the server's, once it has acknowledged them. */
type Change = { sheet: string; body: Partial<Api.SentAnswers> & Pick<Api.SentAnswers, "answers">; revision?: number };

/** A draft is a plan whose questions and labels have keys, and notes of the form's own. */
type Draft = Omit<Api.Plan, "questions"> & { uploaded: string; seen: number; questions: DraftQuestion[] };
type DraftLabel = Api.PlanLabel & { key: string; firstName: string; note?: string };
type FormNotes = {
  key: string;
  typed?: string;
  lastTyped?: { text: string; keys: string[] };
  asks?: boolean;
  isNew?: boolean;
  isStarter?: boolean;
};
type DraftQuestion = Omit<Api.PlanQuestion, "labels"> & FormNotes & { labels: DraftLabel[] };
type QuestionProps = { sheet: OpenSheet; question: DraftQuestion; textColumns: number[]; change: Edit<DraftQuestion> };
